//! Files that NumPy and the safetensors package wrote, round trips, damaged files and atomic saving.

use std::fs;
use std::path::{Path, PathBuf};

use sateen::prelude::*;
use sateen::{ErrorKind, Result};

use crate::{DIGITS, assert_refused, counting, on_every_device};

const ARCHIVES: [&str; 3] = ["stored.npz", "deflated.npz", "model.safetensors"];

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/api/fixtures").join(name)
}

/// A version 1 `.npy` file with this header and these bytes after it.
fn npy(header: &str, elements: &[u8]) -> Vec<u8> {
    [b"\x93NUMPY\x01\0", &(header.len() as u16).to_le_bytes()[..], header.as_bytes(), elements].concat()
}

fn safetensors(header: &str, elements: &[u8]) -> Vec<u8> {
    [&(header.len() as u64).to_le_bytes(), header.as_bytes(), elements].concat()
}

#[test]
fn numpys_files_load_in_any_version_byte_order_and_memory_order() -> Result<()> {
    let z = Tensor::<Complex<f32>>::load(fixture("big_endian_fortran.npy"))?;
    assert_eq!(
        (z.shape(), z.get([0, 1])?, z.get([1, 0])?),
        (&[2, 3][..], Complex::new(1.0, 2.0), Complex::new(3.0, 4.0))
    );
    assert_eq!(
        Tensor::<f16>::load(fixture("version_3.npy"))?.digest()?,
        counting::<f16>(&[2, 3], z.device())?.digest()?
    );
    let python_2 = npy(r#"{u"shape": (2L,), 'fortran_order':False, 'descr': '|b1'}"#, &[0, 7]);
    assert_eq!(Tensor::<bool>::decode(&python_2)?.cast::<u8>().to_vec()?, [0, 1]);
    Ok(())
}

#[test]
#[cfg_attr(not(feature = "archives"), ignore = "it needs archives")]
fn archives_load_by_name() -> Result<()> {
    for name in ARCHIVES {
        let tensors = sateen::load_named(fixture(name))?;
        assert_eq!(tensors.keys().collect::<Vec<_>>(), ["empty", "größe", "x"]);
        assert_eq!(tensors["x"].digest()?, counting::<u16>(&[2, 3], &Device::cpu())?.digest()?);
        assert_eq!(tensors["größe"].view().into_typed::<f64>()?.item()?, 1.5);
        assert_eq!((tensors["empty"].shape(), tensors["empty"].dtype()), (&[0, 3][..], DType::Bool));
        assert_refused(DynTensor::load(fixture(name)), ErrorKind::Value, "it holds 3 tensors");
    }
    Ok(())
}

#[test]
fn saving_the_digits_gives_the_bytes_that_numpy_wrote() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    Tensor::<u8>::decode(crate::DIGITS)?.save(folder.path().join("digits.npy"))?;
    assert!(fs::read(folder.path().join("digits.npy")).unwrap() == crate::DIGITS);
    Ok(())
}

#[test]
#[cfg_attr(not(feature = "archives"), ignore = "it needs archives")]
fn a_strided_view_of_any_dtype_survives_each_format_or_is_refused_with_advice() {
    let folder = tempfile::tempdir().unwrap();
    on_every_device(|device| {
        for &dtype in DType::ALL {
            let whole = counting::<u8>(&[3, 4], device)?.astype(dtype).eval()?;
            let view = whole.t().slice(s![..;-2])?;
            for name in ["x.npy", "x.npz", "packed.NPZ", "x.safetensors"] {
                let path = folder.path().join(name);
                let saved = match name {
                    "x.npy" => view.save(&path),
                    "packed.NPZ" => sateen::save_compressed(&path, [("a/b \"c\"", &view)]),
                    _ => sateen::save_named(&path, [("a/b \"c\"", &view)]),
                };
                let lacking = if name == "x.safetensors" { DType::Complex128 } else { DType::BF16 };
                if dtype == lacking || dtype == DType::Complex32 {
                    let advises_format = saved.as_ref().is_err_and(|error| error.to_string().contains("or use"));
                    assert_eq!(advises_format, dtype == lacking, "no format has complex32");
                    assert_refused(saved, ErrorKind::DType, "cast to");
                } else {
                    assert_eq!(
                        saved.and_then(|()| DynTensor::load(&path)?.digest())?,
                        view.digest()?,
                        "{dtype} {name}"
                    );
                }
            }
        }
        Ok(())
    });
}

#[test]
fn a_file_that_was_copied_as_text_and_an_empty_path_are_refused() {
    let mut bytes = DIGITS.to_vec();
    bytes.insert(bytes.iter().position(|&byte| byte == b'\n').unwrap(), b'\r');
    assert_refused(DynTensor::decode(&bytes), ErrorKind::Format, "its line ends were converted");
    assert_refused(DynTensor::decode(DIGITS).unwrap().save(""), ErrorKind::Value, "the path is empty");
}

#[test]
fn a_typed_load_does_not_convert() {
    assert_refused(Tensor::<f32>::load(fixture("version_3.npy")), ErrorKind::DType, "holds float16, not float32");
}

#[test]
#[cfg_attr(not(feature = "archives"), ignore = "it needs archives")]
fn a_failed_save_leaves_the_old_file_and_no_other() -> Result<()> {
    let (folder, cpu) = (tempfile::tempdir().unwrap(), Device::cpu());
    let (path, x) = (folder.path().join("x.npz"), Tensor::<f32>::ones([2, 2], &cpu)?);
    sateen::save_named(&path, [("old", &x)])?;
    // The second tensor needs a copy, which fails after the first has been written.
    let midway = Device::without_allocation(|| sateen::save_named(&path, [("a", &x.view()), ("b", &x.t())]));
    assert_refused(midway, ErrorKind::Memory, "x.npz");
    assert_refused(sateen::save_named(&path, [("a", &x), ("a", &x)]), ErrorKind::Value, "two arrays have the name");
    assert_refused(x.save(&path), ErrorKind::Value, "needs a name");
    assert_refused(sateen::save_named(folder.path().join("x.bin"), [("a", &x)]), ErrorKind::Value, ".safetensors");
    assert_refused(x.save(folder.path().join("no/x.npy")), ErrorKind::Io(std::io::ErrorKind::NotFound), "x.npy");
    assert_refused(x.save(folder.path()), ErrorKind::Io(std::io::ErrorKind::IsADirectory), "directory");
    assert_eq!(sateen::load_named(&path)?.keys().collect::<Vec<_>>(), ["old"]);
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    Ok(())
}

#[cfg(unix)]
#[test]
fn saving_follows_a_link_and_keeps_permissions() -> Result<()> {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempfile::tempdir().unwrap();
    let (target, link) = (folder.path().join("target.npy"), folder.path().join("link.npy"));
    fs::write(&target, "old").unwrap();
    fs::set_permissions(&target, PermissionsExt::from_mode(0o640)).unwrap();
    symlink(&target, &link).unwrap();
    Tensor::scalar(7u8, &Device::cpu())?.save(&link)?;
    assert!(link.is_symlink() && Tensor::<u8>::load(&target)?.item()? == 7);
    assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o640);
    Ok(())
}

#[cfg(unix)]
#[test]
fn saving_through_dangling_links_makes_their_target_and_a_circle_is_refused() -> Result<()> {
    use std::os::unix::fs::symlink;
    let (folder, x) = (tempfile::tempdir().unwrap(), Tensor::scalar(7u8, &Device::cpu())?);
    let at = |name: &str| folder.path().join(name);
    fs::create_dir(at("inner")).unwrap();
    for (link, target) in [("first", "inner/second"), ("inner/second", "../x.npy"), ("circle", "circle")] {
        symlink(target, at(link)).unwrap();
    }
    x.save(at("first"))?;
    assert_eq!(Tensor::<u8>::load(at("x.npy"))?.item()?, 7);
    assert_eq!(x.save(at("circle")).unwrap_err().raw_os_error(), fs::read(at("circle")).unwrap_err().raw_os_error());
    assert!(["first", "inner/second", "circle"].iter().all(|link| at(link).is_symlink()));
    Ok(())
}

#[test]
#[cfg_attr(not(feature = "archives"), ignore = "it needs archives")]
fn any_name_comes_back_as_it_was_saved() -> Result<()> {
    let (folder, x) = (tempfile::tempdir().unwrap(), Tensor::scalar(7u8, &Device::cpu())?);
    let mut names = ["", "x", "x.npy", "X", "a/", "a\\", "/a", "../a", "./a", "a//b", "C:a", "__MACOSX/x", " \n", "ß"];
    names.sort_unstable();
    for path in ["a.npz", "a.safetensors"].map(|name| folder.path().join(name)) {
        sateen::save_named(&path, names.map(|name| (name, &x)))?;
        assert_eq!(sateen::load_named(&path)?.keys().collect::<Vec<_>>(), names);
    }
    Ok(())
}

#[test]
#[cfg_attr(not(feature = "archives"), ignore = "it needs archives")]
fn chosen_members_load_and_a_missing_one_is_an_error() -> Result<()> {
    for name in ARCHIVES {
        let (chosen, all) = (sateen::load_chosen(fixture(name), ["x"])?, sateen::load_named(fixture(name))?);
        assert_eq!((chosen.len(), chosen["x"].digest()?), (1, all["x"].digest()?));
        assert_refused(sateen::load_chosen(fixture(name), ["x", "y"]), ErrorKind::Value, "no member \"y\"");
    }
    assert_refused(sateen::load_named(fixture("labelled.npz")), ErrorKind::DType, "\"label\" is not numbers");
    assert_eq!(sateen::load_chosen(fixture("labelled.npz"), ["x"])?["x"].shape(), [2, 3]);
    Ok(())
}

#[test]
#[cfg_attr(not(feature = "archives"), ignore = "it needs archives")]
fn no_changed_byte_in_an_archive_renames_or_hides_a_member() -> Result<()> {
    let (folder, x) = (tempfile::tempdir().unwrap(), Tensor::scalar(7u8, &Device::cpu())?);
    let path = folder.path().join("a.npz");
    sateen::save_named(&path, [("b", &x), ("c", &x)])?;
    let whole = fs::read(&path).unwrap();
    for (at, &byte) in whole.iter().enumerate() {
        for other in [byte ^ 1, byte.wrapping_sub(1), b'/'] {
            fs::write(&path, [&whole[..at], &[other], &whole[at + 1..]].concat()).unwrap();
            let names = sateen::load_named(&path).map(|tensors| tensors.into_keys().collect::<Vec<_>>());
            assert!(names.is_err() || names.is_ok_and(|names| names == ["b", "c"]), "byte {at} as {other}");
        }
    }
    Ok(())
}

#[test]
#[cfg_attr(not(feature = "archives"), ignore = "it needs archives")]
fn a_bad_header_is_refused_before_anything_is_allocated() {
    let with = |descr: &str, shape: &str| {
        npy(&format!("{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}"), &[0; 8])
    };
    let entry = |dtype: &str, extent: u64, end: u64| {
        safetensors(&format!(r#"{{"x":{{"dtype":"{dtype}","shape":[{extent}],"data_offsets":[0,{end}]}}}}"#), &[0; 8])
    };
    let cases = [
        (with("'<f8'", "(1000000000000,)"), ErrorKind::Format, "cut short"),
        (with("'<f8'", "(4294967296, 4294967296)"), ErrorKind::Format, "too many elements"),
        (with("'<f8'", "(-1,)"), ErrorKind::Format, "an extent"),
        (with("'<f8'", &format!("({})", "1,".repeat(33))), ErrorKind::Format, "limit of 32"),
        (with("'<f8'", &"(".repeat(60_000)), ErrorKind::Format, "an extent"),
        (with("'|O'", "(1,)"), ErrorKind::DType, "Python objects"),
        (with("'<f16'", "()"), ErrorKind::DType, "\"<f16\" is not supported"),
        (with("[('a', '<i4')]", "(1,)"), ErrorKind::DType, "structured"),
        (npy("{'descr': '<f8'}", &[]), ErrorKind::Format, "no \"fortran_order\""),
        (b"\x93NUMPY\x02\0\xff\xff\xff\xff{".to_vec(), ErrorKind::Format, "cut short"),
        (b"\x93NUMPY\x09\0\0\0".to_vec(), ErrorKind::Format, "version 9.0"),
        (entry("U8", 1 << 40, 1 << 40), ErrorKind::Format, "cut short"),
        (entry("U8", 9, 8), ErrorKind::Format, "bad header"),
        (entry("F8_E4M3", 8, 8), ErrorKind::DType, "F8_E4M3"),
        (entry("line\\nbreak", 8, 8), ErrorKind::Format, "bad header"),
        (b"1.0,2.0\n3.0,4.0\n".to_vec(), ErrorKind::Format, "not a .npy, .npz or .safetensors file"),
        (Vec::new(), ErrorKind::Format, "empty"),
    ];
    for (bytes, kind, words) in cases {
        assert_refused(Device::without_allocation(|| DynTensor::decode(&bytes)), kind, words);
    }
}

#[test]
#[cfg_attr(not(feature = "archives"), ignore = "it needs archives")]
fn a_changed_element_in_an_archive_fails_its_checksum() {
    let mut bytes = fs::read(fixture("stored.npz")).unwrap();
    let elements = bytes.windows(6).position(|window| window == [3, 0, 4, 0, 5, 0]).unwrap();
    bytes[elements] = 9;
    assert_refused(DynTensor::decode(&bytes), ErrorKind::Format, "member \"x.npy\": the file is damaged");
}

#[test]
fn every_cut_of_a_file_is_refused_and_no_mutation_panics() {
    let mut random = fastrand::Rng::with_seed(8);
    for name in ARCHIVES.into_iter().chain(["version_3.npy", "big_endian_fortran.npy"]) {
        let whole = fs::read(fixture(name)).unwrap();
        for length in 0..whole.len() {
            assert_refused(DynTensor::decode(&whole[..length]), ErrorKind::Format, "decode: ");
        }
        for _ in 0..3000 {
            let mut bytes = whole.clone();
            for _ in 0..random.usize(1..4) {
                let (at, other) = (random.usize(..bytes.len()), random.usize(..whole.len()));
                match random.u8(..5) {
                    0 => bytes[at] = random.u8(..),
                    1 => bytes[at] = whole[other],
                    2 => bytes[at..].iter_mut().take(4).for_each(|byte| *byte = 0xff),
                    3 => bytes[at..].iter_mut().take(random.usize(..20)).for_each(|byte| *byte = b'9'),
                    _ => bytes.insert(at, whole[other]),
                }
            }
            match DynTensor::decode(&bytes) {
                Ok(tensor) => assert!(tensor.size() * tensor.dtype().size() <= bytes.len()),
                Err(error) => {
                    assert!(error.kind() != ErrorKind::Memory && !error.to_string().contains('\n'), "{error}")
                }
            }
        }
    }
}

#[test]
#[cfg(not(feature = "archives"))]
fn an_archive_is_refused_by_a_build_without_them_and_no_file_is_left() -> Result<()> {
    let (folder, x) = (tempfile::tempdir().unwrap(), counting::<u8>(&[3], &Device::cpu())?);
    let error = sateen::save_named(folder.path().join("x.npz"), [("x", &x)]).unwrap_err();
    assert!(error.to_string().contains("feature `archives`"), "{error}");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
    Ok(())
}
