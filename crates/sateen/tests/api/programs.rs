//! Whole programs that prove the API: a tour, a perceptron trained with Adam, and a generic Lanczos iteration.

use sateen::Result;
use sateen::prelude::*;

use crate::{cost, digits, on_every_device};

#[test]
fn the_tour_of_the_api_runs() {
    on_every_device(|device| {
        let device: Device = device.to_string().parse()?;
        let pixels = Tensor::<u8>::load("examples/data/digits.npy")?.to(&device)?;

        let x = pixels.cast::<f32>();
        let z = ((&x - x.mean(0)) / (x.std(0) + 1e-6)).eval()?;

        let mut out = Tensor::<f32>::zeros([1797, 64], &device)?;
        out.slice_mut(s![.., ..;2])?.assign(z.slice(s![.., 1..;2])?.tanh() * 0.5)?;
        out.update(|y| y + 0.1 * &z)?;

        fn softplus(x: Expr<'_, f32>) -> Expr<'_, f32> {
            x.exp().log1p()
        }

        let (peak, energy) = sateen::eval((z.abs().max(..), z.square().sum(..)))?;
        println!("{peak} {}", energy.item()?);

        // Three of the 64 pixels never change, and one is lit in a single image.
        assert!((energy.item()? / (61.0 * 1797.0) - 1.0).abs() < 1e-4);
        assert!((peak.item()? - 1796f32.sqrt()).abs() < 0.01);
        assert!((out.get([5, 2])? - (z.get([5, 3])?.tanh() * 0.5 + 0.1 * z.get([5, 2])?)).abs() < 1e-6);
        assert!(softplus(z.expr()).greater(0.0).all(..).item()?);
        Ok(())
    });
}

/// A tensor that is trained, with Adam's running means of its gradient and that gradient's square.
struct Parameter {
    value: Tensor<f32>,
    first: Tensor<f32>,
    second: Tensor<f32>,
}

impl Parameter {
    fn new(value: Expr<'_, f32>) -> Result<Parameter> {
        let value = value.eval()?;
        let zeros = Tensor::zeros(value.shape(), value.device())?;
        Ok(Parameter { value, first: zeros.clone(), second: zeros })
    }

    fn adam(&mut self, gradient: &Tensor<f32>, step: u16) -> Result<()> {
        let unbias = |decay: f32| 1.0 - sateen::scalar::pow(decay, step.into());
        sateen::update((&mut self.value, &mut self.first, &mut self.second), |(value, first, second)| {
            let (first, second) = (0.9 * first + 0.1 * gradient, 0.999 * second + 0.001 * gradient.square());
            (value - 0.01 * (&first / unbias(0.9)) / ((&second / unbias(0.999)).sqrt() + 1e-8), first, second)
        })
    }
}

/// The hidden activations and the logits.
fn forward<'a>(x: Expr<'a, f32>, [w1, b1, w2, b2]: &'a [Parameter; 4]) -> (Expr<'a, f32>, Expr<'a, f32>) {
    let hidden = (x.matmul_exact(&w1.value) + &b1.value).tanh();
    (hidden.clone(), hidden.matmul_exact(&w2.value) + &b2.value)
}

/// Trains on the first 1,500 digits. Gives the share of the others that it labels right, and the weights' digest.
fn train(device: &Device) -> Result<(f32, u64)> {
    let (images, mut rng) = ((digits(device)? / 16.0).eval()?, Rng::new(1));
    let labels = Tensor::<u8>::load("examples/data/digit_labels.npy")?.to(device)?;
    let mut random = |shape: &[usize]| Parameter::new(rng.normal(0.0, 0.1, shape, device));
    let mut parameters = [random(&[64, 32])?, random(&[32])?, random(&[32, 10])?, random(&[10])?];
    let mut warm = device.stats();
    for step in 1..=300 {
        let batch = rng.integers(0..1500, [64], device).eval()?;
        let x = images.take(&batch, 0, IndexMode::Clip);
        let wanted = labels.take(&batch, 0, IndexMode::Clip).expand_dims(1).equal(Expr::arange(0, 10, 1, device));
        let (hidden, logits) = forward(x.clone(), &parameters);
        let odds = (&logits - logits.max(keepdims(1))).exp();
        let output_error = (&odds / odds.sum(keepdims(1)) - wanted.cast()) / 64.0;
        let hidden_error = output_error.matmul_exact(parameters[2].value.t()) * hidden.square().one_minus();
        let gradients = sateen::eval([
            x.t().matmul_exact(&hidden_error),
            hidden_error.sum(0),
            hidden.t().matmul_exact(&output_error),
            output_error.sum(0),
        ])?;
        for (parameter, gradient) in parameters.iter_mut().zip(&gradients) {
            assert_eq!(cost(device, || parameter.adam(gradient, step))?, (1, 0));
        }
        if step == 1 {
            warm = device.stats();
        }
    }
    assert_eq!((device.stats() - warm).compilations, 0);
    let (_, logits) = forward(images.expr().slice(s![1500..]), &parameters);
    let right = logits.argmax(1).equal(labels.slice(s![1500..])?.cast());
    Ok((right.cast::<f32>().mean(..).item()?, parameters[0].value.digest()?))
}

#[test]
fn a_perceptron_learns_the_digits_with_the_same_bits_on_every_device() {
    let first = std::cell::OnceCell::new();
    on_every_device(|device| {
        let (accuracy, digest) = train(device)?;
        assert!(accuracy > 0.88, "{accuracy}");
        assert_eq!(digest, *first.get_or_init(|| digest));
        Ok(())
    });
}

/// The diagonal and the off-diagonal of the tridiagonal form of a Hermitian matrix.
fn lanczos<T: Float>(matrix: &Tensor<T>, steps: usize) -> Result<[Tensor<T::Real>; 2]> {
    let (size, device) = (matrix.shape()[0], matrix.device());
    let start = Rng::new(3).normal::<T::Real>(0.0, 1.0, [size], device).cast::<T>();
    let (mut current, mut previous) = (start.unscale(start.norm(..)).eval()?, Tensor::zeros([size], device)?);
    let (mut alphas, mut betas) = (Tensor::zeros([steps], device)?, Tensor::zeros([steps + 1], device)?);
    for step in 0..steps {
        let image = matrix.matmul(&current).eval()?;
        alphas.slice_mut(s![step])?.assign(current.vecdot(&image, 0).real())?;
        let rest = (&image - current.scale(alphas.slice(s![step])?) - previous.scale(betas.slice(s![step])?)).eval()?;
        betas.slice_mut(s![step + 1])?.assign(rest.norm(..))?;
        let beta = betas.slice(s![step + 1])?;
        sateen::update((&mut current, &mut previous), |(current, _)| (rest.unscale(beta), current))?;
    }
    Ok([alphas, betas])
}

/// The greatest eigenvalue of a tridiagonal matrix, by bisection on the signs of its pivots.
fn greatest_eigenvalue(alphas: &[f64], betas: &[f64]) -> f64 {
    let (mut low, mut high) = (-100.0, 100.0);
    for _ in 0..60 {
        let (middle, mut pivot) = ((low + high) / 2.0, 1.0);
        let above_all = alphas.iter().zip(betas).all(|(alpha, beta)| {
            pivot = middle - alpha - beta * beta / pivot;
            pivot > 0.0
        });
        if above_all { high = middle } else { low = middle }
    }
    high
}

/// Runs Lanczos on the reflection, in a plane normal to `normal`, of a diagonal matrix whose greatest entry is 3.
fn lanczos_finds_the_greatest_eigenvalue<T: Float>(normal: Expr<'_, T>, tolerance: f64, device: &Device) -> Result<()> {
    let unit = normal.unscale(normal.norm(..));
    let reflection = Expr::eye(40, device) - unit.expand_dims(1) * unit.conj() * 2.0;
    let mut spectrum = Tensor::linspace(T::from_f64(-1.0), T::from_f64(1.0), 40, device)?;
    spectrum.set(7, T::from_f64(3.0))?;
    let matrix = (&reflection * &spectrum).matmul(reflection.t().conj()).eval()?;
    let [alphas, betas] = lanczos(&matrix, 14)?;
    let found = greatest_eigenvalue(&alphas.cast().to_vec()?, &betas.cast().to_vec()?);
    assert!((found - 3.0).abs() < tolerance, "{}: {found}", T::DTYPE);
    Ok(())
}

#[test]
fn one_generic_lanczos_serves_real_and_complex_matrices() {
    on_every_device(|device| {
        let angles = Expr::linspace(0.3, 9.0, 40, device);
        let spiral = (angles.cast::<Complex<f64>>() * Complex::new(0.1, 1.0)).exp();
        lanczos_finds_the_greatest_eigenvalue(spiral.clone(), 1e-12, device)?;
        lanczos_finds_the_greatest_eigenvalue(spiral.cast::<Complex<f32>>(), 1e-5, device)?;
        lanczos_finds_the_greatest_eigenvalue(spiral.real(), 1e-12, device)
    });
}
