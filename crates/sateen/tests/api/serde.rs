//! The `serde` feature.

use sateen::prelude::*;

use crate::{counting, on_every_device};

const STORED: &str = r#"{"version":1,"dtype":"int16","shape":[2,1],"data":[1,0,254,255]}"#;

#[test]
fn views_of_every_dtype_and_generators_round_trip() {
    on_every_device(|device| {
        let mut rng = Rng::new(9);
        for &dtype in DType::ALL {
            let x =
                (counting::<f32>(&[2, 3], device)? / rng.integers(0..2, [3], device).cast()).astype(dtype).eval()?;
            let text = serde_json::to_string(&(x.t(), &rng)).unwrap();
            let (read, restored): (DynTensor, Rng) = serde_json::from_reader(text.as_bytes()).unwrap();
            assert_eq!((read.digest()?, restored.to_bytes()), (x.t().digest()?, rng.to_bytes()));
        }
        Ok(())
    });
}

#[test]
fn a_later_version_another_dtype_or_a_false_shape_is_refused() {
    let changes = [
        (":1,", ":2,", "version 2"),
        ("int16", "uint16", "holds uint16, not int16"),
        ("int16", "int17", "unknown"),
        ("[2,1]", "[2,1000000000000]", "bytes, not 4"),
    ];
    for (old, new, words) in changes {
        let error = serde_json::from_str::<Tensor<i16>>(&STORED.replace(old, new)).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}
