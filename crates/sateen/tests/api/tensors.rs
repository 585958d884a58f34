//! Making tensors, borrowing memory, copying, and single elements.

use sateen::prelude::*;
use sateen::{ErrorKind, Order, Result};

use crate::{assert_refused, cost, counting, on_every_device};

#[test]
fn each_constructor_gives_its_elements() {
    on_every_device(|device| {
        assert_eq!(Tensor::<bool>::ones([2], device)?.to_vec()?, [true; 2]);
        assert_eq!(Tensor::<Complex<f16>>::ones([], device)?.item()?, Complex::new(f16::ONE, f16::ZERO));
        assert_eq!(Tensor::full([2], u64::MAX, device)?.to_vec()?, [u64::MAX; 2]);
        assert_eq!(Tensor::<i8>::arange(5, -2, -3, device)?.to_vec()?, [5, 2, -1]);
        assert_eq!(Tensor::linspace(0.0, 1.0, 5, device)?.to_vec()?, [0.0, 0.25, 0.5, 0.75, 1.0]);
        assert_eq!(Tensor::<u8>::eye(2, device)?.to_vec()?, [1, 0, 0, 1]);
        let expected = counting::<i32>(&[2, 1, 2], device)?.digest()?;
        assert_eq!(Tensor::from_vec(vec![0, 1, 2, 3], [2, 1, 2], device)?.digest()?, expected);
        assert_eq!(Tensor::<i32>::from_nested([[[0, 1]], [[2, 3]]], device)?.digest()?, expected);
        assert_eq!(Tensor::from_fn([2, 1, 2], |i| (2 * i[0] + i[2]) as i32, device)?.digest()?, expected);
        Ok(())
    });
}

#[test]
fn ranks_run_from_0_to_32_and_an_impossible_shape_is_an_error() {
    on_every_device(|device| {
        let shape = [&[2, 3][..], &[1; 30]].concat();
        assert_eq!((counting::<i32>(&shape, device)?.t() * 2).sum(..).item()?, 30);
        assert_eq!((Tensor::<f32>::zeros([3, 0], device)? + 1.0).sum(1).to_vec()?, [0.0; 3]);
        assert_refused(Tensor::<u8>::zeros([1; 33], device), ErrorKind::Shape, "limit of 32");
        assert_refused(Tensor::<u8>::zeros([usize::MAX, 2], device), ErrorKind::Shape, "too many elements");
        assert_refused(Tensor::<f64>::zeros([1 << 56], device), ErrorKind::Memory, "out of memory");
        assert_refused(Tensor::from_slice(&[1, 2, 3], [2, 2], device), ErrorKind::Shape, "needs 4 elements, not 3");
        assert_refused(Tensor::<i32>::arange(0, 5, 0, device), ErrorKind::Value, "step");
        Ok(())
    });
}

#[test]
fn storage_is_aligned_and_may_have_a_pitch_and_either_order() {
    on_every_device(|device| {
        let layouts = [
            (Order::RowMajor, Some(16), [16, 1]),
            (Order::ColumnMajor, None, [1, 2]),
            (Order::ColumnMajor, Some(4), [1, 4]),
        ];
        for (order, pitch, strides) in layouts {
            let mut x = Tensor::<f32>::zeros_with([2, 3], order, pitch, device)?;
            assert!(x.strides() == strides && !x.is_contiguous() && (x.as_ptr()? as usize).is_multiple_of(64));
            x.add_assign(counting(&[2, 3], device)?)?;
            assert_eq!(x.to_vec()?, [0.0, 1.0, 2.0, 3.0, 4.0, 5.0]);
        }
        assert_refused(Tensor::<f32>::zeros_with([2, 3], Order::RowMajor, Some(2), device), ErrorKind::Shape, "pitch");
        Ok(())
    });
}

#[test]
fn a_clone_is_a_copy() {
    on_every_device(|device| {
        let mut x = counting::<i32>(&[2], device)?;
        let clone = x.clone();
        x.fill(7)?;
        assert_eq!((x.to_vec()?, clone.to_vec()?), (vec![7, 7], vec![0, 1]));
        Ok(())
    });
}

#[test]
fn a_borrowed_slice_is_read_and_written_in_place() -> Result<()> {
    let (source, mut target) = ([1, 2, 3, 4], [0; 7]);
    let view = TensorView::over(&source, [2, 2])?;
    assert_eq!(view.as_slice()?.as_ptr(), source.as_ptr());
    TensorViewMut::with_strides_mut(&mut target, [2, 2], [-4, 2])?.assign(&view * 10)?;
    assert_eq!(target, [30, 0, 40, 0, 10, 0, 20]);
    assert_refused(TensorView::over(&source, [3]), ErrorKind::Shape, "needs 3 elements, not 4");
    assert_refused(TensorView::with_strides(&source, [3], [2]), ErrorKind::Shape, "needs 5 elements, not 4");
    assert_refused(TensorViewMut::with_strides_mut(&mut target, [2, 2], [1, 1]), ErrorKind::Shape, "distinct");
    Ok(())
}

#[test]
fn a_checked_view_of_any_shape_and_strides_stays_inside_its_slice() -> Result<()> {
    let (mut random, mut accepted) = (fastrand::Rng::with_seed(5), 0);
    for _ in 0..3000 {
        let (rank, length) = (random.usize(..4), random.usize(..40));
        let mut pick = |small: std::ops::Range<isize>| match random.u8(..12) {
            0 => random.choice([isize::MIN, isize::MAX, 1 << 31, 1 << 62, -(1 << 62)]).unwrap(),
            _ => random.isize(small),
        };
        let (shape, strides): (Vec<usize>, Vec<isize>) = (0..rank).map(|_| (pick(0..5) as usize, pick(-9..10))).unzip();
        // The slice holds 1, 2, 3, …, between guards of 0.
        let mut memory: Vec<i32> = [vec![0; 8], (1..=length as i32).collect(), vec![0; 8]].concat();
        let Ok(view) = TensorView::with_strides(&memory[8..][..length], &shape, &strides) else { continue };
        if view.size() > 1000 {
            continue;
        }
        accepted += 1;
        let (size, seen) = (view.size(), view.to_vec()?);
        assert!(seen.iter().all(|&element| (1..=length as i32).contains(&element)), "{shape:?} {strides:?}");
        if let Ok(mut view) = TensorViewMut::with_strides_mut(&mut memory[8..][..length], &shape, &strides) {
            view.fill(-1)?;
            assert_eq!(memory[8..][..length].iter().filter(|&&element| element == -1).count(), size);
        }
    }
    assert!(accepted > 1000);
    Ok(())
}

#[test]
fn a_device_pointer_is_viewed_with_no_copy() {
    on_every_device(|device| {
        let mut owner = counting::<f32>(&[6], device)?;
        assert_eq!(device.cuda_stream().is_some(), !device.is_cpu());
        // SAFETY: these are three of the owner's elements, which is not used until the view is gone.
        let mut even = unsafe { TensorViewMut::from_raw_parts_mut(owner.as_mut_ptr()?, [3], [2], device) }?;
        assert_eq!(cost(device, || even.mul_assign(-1.0))?, (1, 0));
        drop(even);
        assert_eq!(owner.to_vec()?, [-0.0, 1.0, -2.0, 3.0, -4.0, 5.0]);
        // SAFETY: a null pointer is refused before it is used.
        let null = unsafe { TensorView::<f32>::from_raw_parts(std::ptr::null(), [1], [1], device) };
        assert_refused(null, ErrorKind::Value, "address");
        Ok(())
    });
}

#[test]
fn a_copy_goes_between_any_devices_layouts_and_dtypes() {
    on_every_device(|device| {
        for other in Device::all() {
            let source = counting::<u8>(&[3, 2], &other)?;
            let mut target = Tensor::<f64>::zeros_with([2, 3], Order::RowMajor, Some(5), device)?;
            target.flip_mut(1)?.copy_from(&source.t())?;
            assert_eq!(target.to(&other)?.to_vec()?, [4.0, 2.0, 0.0, 5.0, 3.0, 1.0]);
            assert_refused(target.copy_from(&source), ErrorKind::Shape, "copy: shape [3, 2]");
            if other != *device {
                assert_refused((&target + source.t().cast()).eval(), ErrorKind::Device, "both");
            }
        }
        Ok(())
    });
}

#[test]
fn elements_are_read_and_written_by_index_and_by_row_major_position() {
    on_every_device(|device| {
        let mut x = counting::<i16>(&[2, 3], device)?;
        let mut t = x.t_mut();
        t.set([-1, 0], 20)?;
        t.set_flat(1, 30)?;
        t.increment([1, 1], 100)?;
        t.increment_flat(0, -1)?;
        assert_eq!((t.get([1, 1])?, t.get_flat(4)?), (104, 20));
        assert_eq!(t.iter()?.collect::<Vec<_>>(), [-1, 30, 1, 104, 20, 5]);
        assert_refused(t.get([3, 0]), ErrorKind::Index, "out of range");
        assert_refused(t.set(0, 1), ErrorKind::Index, "not an index of shape [3, 2]");
        assert_refused(t.get([usize::MAX, 0]), ErrorKind::Index, "out of range");
        assert_refused(t.get_flat(6), ErrorKind::Index, "out of range");
        assert_refused(t.item(), ErrorKind::Shape, "one element");
        Ok(())
    });
}

#[test]
fn a_slice_needs_contiguous_elements_on_the_cpu() {
    on_every_device(|device| {
        let mut x = counting::<i32>(&[2, 2], device)?;
        if device.is_cpu() {
            x.row_mut(1)?.as_mut_slice()?.reverse();
            assert_eq!(x.as_slice()?, [0, 1, 3, 2]);
            assert_refused(x.t().as_slice(), ErrorKind::Shape, "not contiguous");
        } else {
            assert_refused(x.as_slice(), ErrorKind::Device, "CPU");
        }
        Ok(())
    });
}

#[test]
fn views_and_elements_swap() {
    on_every_device(|device| {
        let mut x = counting::<i32>(&[2, 2], device)?;
        let (mut left, mut right) = x.split_at_mut(1, 1)?;
        left.swap(&mut right)?;
        x.swap_elements([0, 0], [1, 1])?;
        x.swap_elements([0, 1], [0, -1])?;
        assert_eq!(x.to_vec()?, [2, 0, 3, 1]);
        assert_refused(x.swap(&mut counting(&[1, 2], device)?), ErrorKind::Shape, "differ");
        Ok(())
    });
}

#[test]
fn each_in_place_form_is_one_kernel_with_no_allocation() {
    on_every_device(|device| {
        let (mut y, x) = (Tensor::<f32>::zeros([2], device)?, Tensor::<f32>::from_nested([2.0, 4.0], device)?);
        let steps = || {
            y.fill(3.0)?;
            y.add_assign(&x)?; // 5, 7
            y.sub_assign(1.0)?; // 4, 6
            y.mul_assign(&x)?; // 8, 24
            y.div_assign(4.0)?; // 2, 6
            y.scale_assign(3.0)?; // 6, 18
            y.unscale_assign(&x)?; // 3, 4.5
            y.one_minus_assign()?; // −2, −3.5
            y.add_product(&x, &x)?; // 2, 12.5
            y.add_scaled(0.5, &x)
        };
        assert_eq!(cost(device, steps)?, (10, 0));
        assert_eq!(y.to_vec()?, [3.0, 14.5]);

        let mut z = Tensor::scalar(Complex::new(f64::INFINITY, 1.0), device)?;
        z.scale_assign(Tensor::scalar(4.0, device)?)?;
        z.add_scaled(2.0, z.clone())?;
        assert_eq!(z.item()?, Complex::new(f64::INFINITY, 12.0));
        Ok(())
    });
}

#[test]
fn closures_run_on_the_cpu_with_the_bits_of_expressions() {
    on_every_device(|device| {
        let (mut x, row) = (counting::<f32>(&[2, 3], device)?, counting::<u8>(&[3], device)?);
        if !device.is_cpu() {
            assert_refused(x.map(f32::abs), ErrorKind::Device, "a closure runs on the CPU");
            return Ok(());
        }
        assert_eq!(x.t().map(sateen::scalar::tanh)?.digest()?, x.t().tanh().eval()?.digest()?);
        assert_eq!(x.zip_map(&row, |x, n| x as u8 + n)?.to_vec()?, [0, 2, 4, 3, 5, 7]);
        assert_eq!(
            row.zip3_map(&x.greater(1.0), &x, |n, keep, x| if keep { x as u8 } else { 9 + n })?.to_vec()?,
            [9, 10, 2, 3, 4, 5]
        );
        assert_refused(x.t().zip_map(&row, |x, _| x), ErrorKind::Shape, "zip_map: shapes [3, 2] and [3]");
        x.column_mut(1)?.map_in_place(|x| -x)?;
        x.map_in_place(|x| x + 1.0)?;
        assert_eq!(x.to_vec()?, [1.0, 0.0, 3.0, 4.0, -3.0, 6.0]);
        Ok(())
    });
}

#[test]
fn a_digest_sees_shape_dtype_and_values_but_not_layout_or_which_nan() {
    on_every_device(|device| {
        let x = counting::<i32>(&[2, 3], device)?;
        assert_eq!(x.t().copy()?.t().digest()?, x.digest()?);
        for other in [x.reshape([3, 2])?.digest()?, x.cast::<u32>().eval()?.digest()?, x.flip(0)?.digest()?] {
            assert_ne!(other, x.digest()?);
        }
        let of = |bits| Tensor::scalar(f32::from_bits(bits), device)?.digest();
        assert!(of(0x7fc0_0000)? == of(0xffc0_0001)? && of(0)? != of(1 << 31)?);
        Ok(())
    });
}
