//! Streams, recordings and the control of allocation.

use sateen::prelude::*;
use sateen::{ErrorKind, Result};

use crate::{assert_refused, cost, counting, on_every_device};

#[test]
fn a_tensor_moves_between_streams_in_order() {
    on_every_device(|device| {
        let (other, mut x) = (device.new_stream()?, Tensor::<i32>::zeros([1 << 16], device)?);
        for stream in [&other, device].repeat(10) {
            x = x.on_stream(stream)?;
            x.add_assign(1)?;
        }
        other.synchronize()?;
        assert!(x.equal(20).all(..).item()? && other.stats().launches == 10);
        Ok(())
    });
}

#[cfg(feature = "cuda")]
#[test]
fn work_on_an_adopted_stream_is_ordered_with_its_owners_and_leaves_it_alive() {
    on_every_device(|device| {
        let owner = device.new_stream()?;
        // SAFETY: a GPU's stream is `owner`'s, which outlives all else here. The CPU refuses any.
        let adopted = unsafe { device.adopt_stream(owner.cuda_stream().unwrap_or_default()) };
        if owner.cuda_stream().is_none() {
            assert_refused(adopted, ErrorKind::Device, "the CPU has no streams");
            return Ok(());
        }
        let (adopted, mut x) = (adopted?, Tensor::<i32>::zeros([1 << 22], &owner)?);
        assert_eq!(adopted.cuda_stream(), owner.cuda_stream());
        for stream in [&adopted, device, &adopted, &owner].repeat(5) {
            x = x.on_stream(stream)?;
            x.add_assign(1)?;
        }
        assert_eq!(adopted.stats().launches, 10);
        drop(adopted);
        assert!(x.equal(20).all(..).item()?);
        owner.synchronize()
    });
}

#[test]
fn a_replay_reads_present_values_freezes_numbers_and_allocates_nothing() {
    on_every_device(|device| {
        let (mut x, mut rate) = (counting::<f32>(&[3], device)?, Tensor::scalar(1.0, device)?);
        let (mut recording, total) = device.record(|| {
            x.update(|x| x * 2.0 + &rate)?;
            x.sum(..).eval()
        })?;
        assert_eq!(total.item()?, 9.0);
        rate.fill(10.0)?;
        Device::without_allocation(|| recording.replay())?;
        assert_eq!((x.to_vec()?, total.item()?), (vec![12.0, 16.0, 20.0], 48.0));
        drop((x, rate));
        recording.replay()?;
        assert_eq!(total.item()?, 126.0);
        Ok(())
    });
}

#[test]
fn each_replay_advances_its_draws() {
    on_every_device(|device| {
        let (mut recorded, mut plain) = (Rng::new(6), Rng::new(6));
        let draw = |rng: &mut Rng| rng.uniform::<f32>(0.0, 1.0, [4], device).eval();
        let (mut recording, values) = device.record(|| draw(&mut recorded))?;
        for _ in 0..3 {
            assert_eq!(values.to_vec()?, draw(&mut plain)?.to_vec()?);
            recording.replay()?;
        }
        Ok(())
    });
}

#[test]
fn what_a_replay_could_not_repeat_is_refused() {
    on_every_device(|device| {
        let x = counting::<i32>(&[3], device)?;
        assert_refused(device.record(|| x.sum(..).item()), ErrorKind::Value, "cannot be recorded");
        assert_refused(device.record(|| x.take(&x, 0, IndexMode::Check).eval()), ErrorKind::Value, "`clip` or `wrap`");
        assert!(device.record(|| x.map(|x| x + 1)).is_err());
        assert_eq!(device.record(|| x.take(&x, 0, IndexMode::Wrap).eval())?.1.to_vec()?, [0, 1, 2]);
        Ok(())
    });
}

#[test]
fn a_replay_starts_from_the_hosts_values_and_loses_no_replaced_tensor() {
    on_every_device(|device| {
        let (mut recording, total) = device.record(|| {
            let mut total = Tensor::<i32>::from_nested([1, 2], device)?;
            total.add_assign(10).map(|()| total)
        })?;
        recording.replay()?;
        assert_eq!(total.to_vec()?, [11, 12]);

        let mut x = counting::<i32>(&[3], device)?;
        assert_refused(device.record(|| (&x * 2).eval().map(|new| x = new)), ErrorKind::Value, "a = f(a)");
        Ok(())
    });
}

#[test]
fn rust_references_and_recordings_never_share_memory() -> Result<()> {
    let (cpu, mut borrowed) = (Device::cpu(), [1.0f32; 2]);
    assert_refused(cpu.record(|| TensorViewMut::over_mut(&mut borrowed, [2])?.fill(0.0)), ErrorKind::Value, "borrowed");
    let mut x = Tensor::<f32>::zeros([2], &cpu)?;
    let (mut recording, ()) = cpu.record(|| x.add_assign(1.0))?;
    assert_refused(x.as_slice(), ErrorKind::Value, "a live recording");
    assert_refused(x.as_mut_slice(), ErrorKind::Value, "a live recording");
    let elements = x.iter()?;
    recording.replay()?;
    assert_eq!(elements.collect::<Vec<_>>(), [1.0; 2]);
    drop(recording);
    assert_eq!(x.as_slice()?, [2.0; 2]);
    Ok(())
}

#[test]
fn allocation_is_counted_and_can_be_forbidden() {
    on_every_device(|device| {
        let mut x = counting::<f32>(&[4, 4], device)?;
        assert_eq!((device.stats().allocations, device.stats().allocated_bytes), (1, 64));
        Device::without_allocation(|| {
            assert_refused((&x + 1.0).eval(), ErrorKind::Memory, "none is allowed");
            assert_refused(x.update(|x| x.t()), ErrorKind::Memory, "none is allowed");
            x.mul_assign(2.0)
        })?;
        device.release_pool()?;
        assert_eq!(cost(device, || x.copy())?, (1, 1));
        assert_eq!(x.get([0, 1])?, 2.0);
        Ok(())
    });
}

#[test]
fn recording_changes_no_draw_that_follows_a_split() {
    on_every_device(|device| {
        let work = |rng: &mut Rng| {
            let mut draw = |split: bool| {
                split.then(|| rng.split());
                rng.uniform::<f32>(0.0, 1.0, [4], device)
            };
            (draw(false) - draw(true)).eval()
        };
        let (mut recorded, mut plain) = (Rng::new(6), Rng::new(6));
        let (mut recording, values) = device.record(|| work(&mut recorded))?;
        for _ in 0..2 {
            assert_eq!(values.to_vec()?, work(&mut plain)?.to_vec()?);
            recording.replay()?;
        }
        Ok(())
    });
}
