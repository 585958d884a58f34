"""Audio: a noisy chirp, a windowed-sinc filter, a spectrogram and the pitch from an autocorrelation."""

import numpy as np

rate, seconds = 16_000, 20
t = np.arange(rate * seconds) / rate
rng = np.random.default_rng(8)
clean = np.sin(2 * np.pi * (200 * t + 20 * t**2)) + 0.5 * np.sin(2 * np.pi * 440 * t)
noisy = clean + rng.normal(scale=0.8, size=t.shape)

taps = np.arange(101) - 50
lowpass = np.sinc(2 * 1500 / rate * taps) * np.hamming(101)
filtered = np.convolve(noisy, lowpass / lowpass.sum(), mode="same")
for name, signal in (("noisy", noisy), ("filtered", filtered)):
    print(f"{name}: {10 * np.log10(np.sum(clean**2) / np.sum((signal - clean) ** 2)):.3f} dB")

size, hop = 1024, 256
frames = np.lib.stride_tricks.sliding_window_view(filtered, size)[::hop] * np.hanning(size)
spectrum = np.fft.rfft(frames, axis=1)
power, frequencies = np.abs(spectrum) ** 2, np.fft.rfftfreq(size, 1 / rate)
print("loudest:", frequencies[power.argmax(axis=1)][::200])
print("centroid:", np.round((power @ frequencies / power.sum(axis=1))[::200], 2))
print(f"flatness {np.mean(np.exp(np.log(power + 1e-12).mean(axis=1)) / power.mean(axis=1)):.6f}")
print(f"phase advance {np.median(np.diff(np.unwrap(np.angle(spectrum[:, 28])))):.4f}")

transform = np.fft.fft(filtered, n=2**19)
correlation = np.fft.ifft(transform * transform.conj()).real
print(f"pitch {rate / (20 + np.argmax(correlation[20:60])):.1f} Hz")
