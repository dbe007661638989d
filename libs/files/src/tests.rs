use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::Path;

use blake3::Hasher;
use kernmark_plugin_api::Fault;
use tempfile::tempdir;

use crate::manifest::{Checksum, Manifest};
use crate::{Folder, MANIFEST, Origin, replace};

fn mode(path: &Path) -> u32 {
    fs::metadata(path).unwrap().mode() & 0o777
}

fn read(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap()
}

#[test]
fn a_new_file_has_the_umasks_mode_and_a_replaced_one_keeps_its_own() {
    let root = tempdir().unwrap();
    let file = root.path().join("file");
    let plain = root.path().join("plain");
    fs::write(&plain, "").unwrap();
    replace(&file, b"one").unwrap();
    assert_eq!(mode(&file), mode(&plain));
    fs::set_permissions(&file, Permissions::from_mode(0o660)).unwrap();
    let reader = fs::File::open(&file).unwrap();
    replace(&file, b"two").unwrap();
    assert_eq!(mode(&file), 0o660);
    assert_eq!(read(&file), "two");
    assert_eq!(std::io::read_to_string(reader).unwrap(), "one");
    assert_eq!(root.path().read_dir().unwrap().count(), 2);
}

#[test]
fn a_link_is_followed_even_to_a_file_that_is_not_there_yet() {
    let root = tempdir().unwrap();
    let link = root.path().join("link");
    symlink("target", &link).unwrap();
    for contents in ["one", "two"] {
        replace(&link, contents.as_bytes()).unwrap();
        assert!(link.is_symlink());
        assert_eq!(read(root.path().join("target")), contents);
    }
}

#[test]
fn a_read_only_file_is_refused() {
    let root = tempdir().unwrap();
    let file = root.path().join("file");
    fs::write(&file, "kept").unwrap();
    fs::set_permissions(&file, Permissions::from_mode(0o444)).unwrap();
    let error = replace(&file, b"lost").unwrap_err();
    assert_eq!(error.fault, Fault::Input);
    assert!(error.message.contains("file: it is read-only"), "{error}");
    assert_eq!(read(&file), "kept");
}

#[test]
fn only_an_unchanged_file_of_kernmarks_is_replaced() {
    let root = tempdir().unwrap();
    let name = "inner/odd \"name\"\n";
    Folder::new(root.path()).write(name, b"one").unwrap();
    let mut folder = Folder::new(root.path());
    folder.write(name, b"two").unwrap();
    assert_eq!(folder.origin(name).unwrap(), Origin::Kernmark);
    assert_eq!(read(root.path().join(MANIFEST)).lines().count(), 1);
    for (name, origin) in [(name, Origin::Edited), ("own", Origin::Unknown)] {
        fs::write(root.path().join(name), "TWO").unwrap();
        assert_eq!(folder.origin(name).unwrap(), origin);
        assert_eq!(folder.write(name, b"three").unwrap_err().fault, Fault::Input);
        assert!(folder.create(name).is_err());
        assert_eq!(read(root.path().join(name)), "TWO");
        assert!(folder.check(name, b"TWO").is_ok());
    }
}

#[test]
fn a_check_leaves_no_file() {
    let root = tempdir().unwrap();
    Folder::new(root.path().join("new")).check("file", b"contents").unwrap();
    assert_eq!(root.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_document_is_in_use_until_it_is_closed_and_an_edit_is_then_noticed() {
    let root = tempdir().unwrap();
    let mut folder = Folder::new(root.path());
    let mut document = folder.create("list").unwrap();
    document.append(b"[1", b"] unfinished").unwrap();
    document.append(b",2", b"]").unwrap();
    assert_eq!(read(root.path().join("list")), "[1,2]");
    assert_eq!(folder.origin("list").unwrap(), Origin::InUse);
    drop(document);
    assert_eq!(folder.origin("list").unwrap(), Origin::Kernmark);
    fs::write(root.path().join("list"), "[1,2] and a note").unwrap();
    assert_eq!(folder.origin("list").unwrap(), Origin::Edited);
}

#[test]
fn a_kill_in_the_middle_of_a_write_leaves_the_file_kernmarks() {
    let root = tempdir().unwrap();
    fs::write(root.path().join(MANIFEST), "whole 000").unwrap();
    Manifest::of(root.path()).slot("list").unwrap().set(&Checksum::begun(Hasher::new().update(b"[1"))).unwrap();
    for (contents, origin) in [("[1,2", Origin::Kernmark), ("[7,2", Origin::Edited)] {
        fs::write(root.path().join("list"), contents).unwrap();
        assert_eq!(Folder::new(root.path()).origin("list").unwrap(), origin);
    }
}
