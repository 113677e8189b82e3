//! Builds privcall's static library from the checkout that this crate is in, and links it.

use std::env;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

const LIBRARY: &str = "privcall-keys-static";
const NEEDS: &str = "Building privcall needs cmake, make, a C compiler, pkg-config, and the \
    development files of libcrypto, libelf and libseccomp. On Debian:\n  \
    apt install cmake make gcc pkgconf libssl-dev libelf-dev libseccomp-dev zlib1g-dev libzstd-dev";

fn main() -> ExitCode {
    match link() {
        Ok(()) => ExitCode::SUCCESS,
        Err(message) => {
            eprintln!("\nerror: {message}");
            ExitCode::FAILURE
        }
    }
}

fn link() -> Result<(), String> {
    println!("cargo::rerun-if-env-changed=PRIVCALL_LIB_DIR");
    let folder = match env::var_os("PRIVCALL_LIB_DIR") {
        Some(folder) => prebuilt(folder.into())?,
        None => build()?,
    };
    println!("cargo::rustc-link-search=native={}", folder.display());
    // With a part of the archive, a program that also links libprivcall.so would get a mixture of
    // the two, and read its errors from the wrong one.
    println!("cargo::rustc-link-lib=static:+whole-archive={LIBRARY}");
    pkg_config::probe_library("libcrypto").map_err(|error| format!("{error}\n{NEEDS}"))?;
    Ok(())
}

fn prebuilt(folder: PathBuf) -> Result<PathBuf, String> {
    let archive = folder.join(format!("lib{LIBRARY}.a"));
    if !archive.is_absolute() || !archive.is_file() {
        return Err(format!(
            "PRIVCALL_LIB_DIR must be the absolute path of the folder that has lib{LIBRARY}.a"
        ));
    }
    println!("cargo::rerun-if-changed={}", archive.display());
    Ok(folder)
}

fn build() -> Result<PathBuf, String> {
    let source = Path::new(&from_cargo("CARGO_MANIFEST_DIR")).join("../..");
    let build = Path::new(&from_cargo("OUT_DIR")).join("build");
    if from_cargo("TARGET") != from_cargo("HOST") || !source.join("include/privcall").is_dir() {
        return Err(format!(
            "to cross-compile or vendor this crate, build the CMake target {LIBRARY} yourself, \
             and name its folder in PRIVCALL_LIB_DIR"
        ));
    }
    for input in ["CMakeLists.txt", "cmake", "include", "src", "tools"] {
        println!("cargo::rerun-if-changed={}", source.join(input).display());
    }

    run(Command::new("cmake")
        .arg("-S")
        .arg(&source)
        .arg("-B")
        .arg(&build)
        // This forgets what the machine lacked last time, since a package may have come since.
        .arg("-UPRIVCALL_HAVE_*")
        .args(["-DPRIVCALL_MECHANISMS=OFF", "-DPRIVCALL_SEALED=OFF"])
        .arg("-DCMAKE_INSTALL_LIBDIR=lib"))?;
    run(Command::new("cmake").arg("--build").arg(&build).args([
        "--target",
        LIBRARY,
        "--parallel",
        &from_cargo("NUM_JOBS"),
    ]))?;
    Ok(build.join("lib"))
}

fn run(cmake: &mut Command) -> Result<(), String> {
    // Cargo would take lines on stdout for orders. It shows stderr if this script fails.
    match cmake.stdout(io::stderr()).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(_) => Err(format!("cmake failed, for the reason above.\n{NEEDS}")),
        Err(error) => Err(format!("cannot run cmake: {error}\n{NEEDS}")),
    }
}

fn from_cargo(name: &str) -> String {
    env::var(name).unwrap_or_else(|error| panic!("{name}: {error}"))
}
