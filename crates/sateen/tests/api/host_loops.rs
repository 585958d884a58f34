//! What a loop on the host uses: borrowed elements, rows, views that move, and comparisons.

use sateen::prelude::*;
use sateen::{ErrorKind, Result};

fn counting(shape: [usize; 2], device: &Device) -> Result<Tensor<i32>> {
    Tensor::arange(0, (shape[0] * shape[1]) as i32, 1, device)?.into_shape(shape)
}

#[test]
fn borrowed_elements_follow_any_strides_and_check_each_index() -> Result<()> {
    let mut x = counting([3, 4], &Device::cpu())?;
    let mut view = x.t_mut().slice_move(s![..;-2, 1..])?;
    let mut elements = view.elements_mut()?;
    assert_eq!((elements.shape(), elements[[0, 0]], elements[[1, 1]]), ([2, 2], 7, 9));
    assert!(elements.get([2, 0]).is_none() && elements.get_mut([0, 2]).is_none());
    elements[[1, 0]] = -1;
    assert_eq!((x.get([1, 1])?, x.row(1)?.broadcast_to([5, 4])?.elements()?[[4, 1]]), (-1, -1));
    assert_eq!(x.elements::<3>().err().map(|error| error.kind()), Some(ErrorKind::Shape));
    Ok(())
}

#[test]
#[should_panic(expected = "index [0, 4] is out of range for shape [3, 4]")]
fn an_index_out_of_range_panics_as_a_slices_does() {
    let _ = counting([3, 4], &Device::cpu()).unwrap().elements().unwrap()[[0, 4]];
}

#[test]
fn rows_and_columns_come_in_order_and_can_all_be_written() -> Result<()> {
    for device in Device::all() {
        let mut x = counting([2, 3], &device)?;
        let columns = x.columns()?.rev().map(|column| column.to_vec()).collect::<Result<Vec<_>>>()?;
        assert_eq!(columns, [[2, 5], [1, 4], [0, 3]]);
        let mut rows: Vec<_> = x.rows_mut()?.collect();
        let [first, second] = &mut rows[..] else { panic!("there are two rows") };
        first.swap(second)?;
        assert_eq!(x.to_vec()?, [3, 4, 5, 0, 1, 2]);
        assert_eq!((x.axis_iter(-1)?.len(), x.axis_iter(2).is_err()), (3, true));
    }
    Ok(())
}

#[test]
fn a_usize_stands_beside_negative_numbers() -> Result<()> {
    let (x, rows) = (counting([2, 6], &Device::cpu())?, 3usize);
    assert_eq!(x.reshape((rows, -1))?.slice(s![1..rows, -1])?.to_vec()?, [7, 11]);
    assert_eq!(x.get((rows - 2, -1))?, 11);
    Ok(())
}

#[test]
fn tensors_are_equal_or_close_across_devices() -> Result<()> {
    for device in Device::all() {
        let x = Tensor::<f64>::from_nested([1.0, -0.0, f64::INFINITY], &device)?;
        let on_cpu = |values: [f64; 3]| Tensor::<f64>::from_nested(values, &Device::cpu());
        assert_eq!(x, on_cpu([1.0, 0.0, f64::INFINITY])?);
        assert_ne!(x, x.reshape([1, 3])?);
        let (near, nan) = (on_cpu([1.001, 1e-9, f64::INFINITY])?, on_cpu([1.0, 0.0, f64::NAN])?);
        assert!(x.allclose(&near, 1e-2, 1e-8)? && !x.allclose(&near, 1e-4, 1e-8)? && !x.allclose(&near, 1e-2, 0.0)?);
        assert!(
            nan != nan.view()
                && !nan.allclose(&nan, 1.0, 1.0)?
                && !on_cpu([1.0, 0.0, 1e300])?.allclose(&x, 1.0, 0.0)?
        );
    }
    Ok(())
}
