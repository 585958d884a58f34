//! Printing. The expected texts are NumPy 2.4's.

use sateen::prelude::*;

use crate::{counting, on_every_device};

#[test]
fn columns_line_up_with_the_fewest_digits() {
    on_every_device(|device| {
        let text = |elements: &[f32]| Ok(Tensor::from_slice(elements, [elements.len()], device)?.to_string());
        assert_eq!(text(&[0.1, -12.25, 3.0, f32::NAN])?, "[  0.1  -12.25   3.      nan]");
        assert_eq!(text(&[1e-5, 1.5, f32::NEG_INFINITY])?, "[1.0e-05 1.5e+00    -inf]");
        assert_eq!(text(&[55053.0 + 13.0 / 16.0])?, "[55053.812]");
        assert_eq!(text(&[])?, "[]");
        assert_eq!(Tensor::from_nested([true, false], device)?.to_string(), "[ True False]");
        assert_eq!(Tensor::from_nested([f16::from_f32(0.1)], device)?.to_string(), "[0.1]");
        let z = Tensor::from_nested([Complex::new(1.0, 2.5), Complex::new(-1.0, -3.0)], device)?;
        assert_eq!(z.to_string(), "[ 1.+2.5j -1.-3.j ]");
        assert_eq!(format!("{:.2}", Tensor::from_nested([0.5, 1.0 / 3.0], device)?), "[0.5  0.33]");
        Ok(())
    });
}

#[test]
fn one_element_with_no_axes_prints_as_a_number() {
    on_every_device(|device| {
        for (value, text) in [(1.0, "1.0"), (1e-7, "1e-07"), (-0.0, "-0.0"), (1.0 / 3.0, "0.3333333333333333")] {
            assert_eq!(Tensor::scalar(value, device)?.to_string(), text);
        }
        assert_eq!(Tensor::scalar(Complex::new(1.0f32, -0.5), device)?.to_string(), "(1-0.5j)");
        Ok(())
    });
}

#[test]
fn blocks_nest_lines_wrap_and_long_axes_are_elided() {
    on_every_device(|device| {
        assert_eq!(counting::<u8>(&[2, 2, 1], device)?.to_string(), "[[[0]\n  [1]]\n\n [[2]\n  [3]]]");
        assert!(counting::<u8>(&[26], device)?.to_string().ends_with(" 22 23\n 24 25]"));
        assert_eq!(
            counting::<i32>(&[2, 1000], device)?.to_string(),
            "[[   0    1    2 ...  997  998  999]\n [1000 1001 1002 ... 1997 1998 1999]]"
        );
        let one = Tensor::scalar(7u8, device)?;
        assert_eq!(one.broadcast_to([1 << 50, 1])?.to_string(), "[[7]\n [7]\n [7]\n ...\n [7]\n [7]\n [7]]");
        Ok(())
    });
}

#[test]
fn debug_adds_the_dtype_and_a_shape_that_is_not_shown() -> sateen::Result<()> {
    let debug = |shape: &[usize]| counting::<f32>(shape, &Device::cpu()).map(|tensor| format!("{tensor:?}"));
    assert_eq!(debug(&[2, 2])?, "Tensor([[0., 1.],\n        [2., 3.]], dtype=float32)");
    assert_eq!(debug(&[0, 3])?, "Tensor([], shape=(0, 3), dtype=float32)");
    Ok(())
}

#[test]
fn a_tensor_of_too_many_short_axes_shows_only_its_shape() -> sateen::Result<()> {
    let one = Tensor::<u8>::ones([], &Device::cpu())?;
    let many = one.broadcast_to([3; 32])?;
    assert_eq!(many.to_string(), "[...]");
    assert!(format!("{many:?}").contains("shape=(3, 3, "));
    Ok(())
}
