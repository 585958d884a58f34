//! The `ndarray` feature.

use ndarray::{Array, Array3, IxDyn};
use sateen::prelude::*;
use sateen::{ErrorKind, Result};

use crate::{assert_refused, counting};

#[test]
fn views_go_both_ways_with_any_strides_and_no_copy() -> Result<()> {
    let array = Array3::from_shape_fn((3, 4, 5), |(i, j, k)| (100 * i + 10 * j + k) as i32);
    let row = array.slice(ndarray::s![1, 2, ..;-1]);
    let views = [
        array.view().into_dyn(),
        array.slice(ndarray::s![..;-1, 1..;2, ..;-3]).reversed_axes().into_dyn(),
        array.slice(ndarray::s![1, 1, 1]).into_dyn(),
        array.slice(ndarray::s![.., 2..2, ..;-1]).into_dyn(),
        row.broadcast((2, 5)).unwrap().into_dyn(),
    ];
    for view in views {
        let tensor = TensorView::try_from(view.clone())?;
        assert_eq!(tensor.to_vec()?, view.iter().copied().collect::<Vec<_>>());
        let back = tensor.as_ndarray()?;
        assert!(back == view && (view.is_empty() || back.as_ptr() == view.as_ptr()));
    }
    Ok(())
}

#[test]
fn each_library_writes_the_others_memory() -> Result<()> {
    let (mut array, mut tensor) = (ndarray::arr2(&[[0, 0], [0, 0]]), counting::<i32>(&[2, 2], &Device::cpu())?);
    TensorViewMut::try_from(array.slice_mut(ndarray::s![..;-1, ..]))?.assign(&tensor * 10)?;
    assert_eq!(array, ndarray::arr2(&[[20, 30], [0, 10]]));
    tensor.flip_mut(1)?.as_ndarray_mut()?.assign(&array);
    assert_eq!(tensor.to_vec()?, [30, 20, 10, 0]);
    assert_eq!(tensor.slice_mut(s![.., ..0])?.as_ndarray_mut()?.shape(), [2, 0]);
    Ok(())
}

#[test]
fn too_high_a_rank_and_recorded_memory_are_refused() -> Result<()> {
    assert_refused(
        TensorView::try_from(Array::from_elem(IxDyn(&[1; 33]), 0u8).view()),
        ErrorKind::Shape,
        "limit of 32",
    );
    let (_recording, x) = Device::cpu().record(|| Tensor::<u8>::ones([2], &Device::cpu()))?;
    assert_refused(x.as_ndarray(), ErrorKind::Value, "a live recording");
    Ok(())
}
