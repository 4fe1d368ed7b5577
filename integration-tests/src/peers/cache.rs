//! The folder `target/peers`, in which peers are installed once and keep their data.

use std::{
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};

/// A path within this crate's folder.
pub fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The folder `name` of the cache, which is not created.
pub(super) fn folder(name: &str) -> PathBuf {
    source("").with_file_name("target/peers").join(name)
}

/// Returns the folder `name`, after running `commands` to fill it unless that has already been
/// done for the present content of `inputs`. Safe to call from several processes at once.
pub(super) fn install(
    name: &str,
    inputs: &[PathBuf],
    commands: impl FnOnce(&Path) -> Vec<Command>,
) -> Result<PathBuf> {
    fs::create_dir_all(folder("stamps"))?;
    let stamp = folder("stamps").join(name);
    let lock = File::options().create(true).append(true).open(&stamp)?;
    lock.lock()?;

    let mut hasher = DefaultHasher::new();
    inputs.iter().try_for_each(|input| hash_tree(input, &mut hasher))?;
    let fingerprint = hasher.finish().to_string();
    let target = folder(name);
    if !target.exists() || fs::read_to_string(&stamp)? != fingerprint {
        eprintln!("Installing {}", target.display());
        lock.set_len(0)?;
        for mut command in commands(&target) {
            let status = command.status().with_context(|| format!("cannot run {command:?}"))?;
            ensure!(status.success(), "{command:?} failed with {status}");
        }
        fs::write(&stamp, fingerprint)?;
    }
    Ok(target)
}

fn hash_tree(path: &Path, hasher: &mut DefaultHasher) -> Result<()> {
    path.hash(hasher);
    if path.is_file() {
        fs::read(path)?.hash(hasher);
        return Ok(());
    }
    let entries = fs::read_dir(path)?.map(|entry| Ok(entry?.path()));
    let mut children = entries.collect::<Result<Vec<_>>>()?;
    children.sort();
    children.iter().try_for_each(|child| hash_tree(child, hasher))
}
