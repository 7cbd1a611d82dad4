//! On Linux with glibc, links the release binaries statically and at a fixed address.
//!
//! Loading libraries and relocating tables otherwise takes longer than a tool's own work. Cargo
//! cannot ask for this in a manifest, and `+crt-static` in `RUSTFLAGS` breaks procedural macros,
//! so the linker is given linker scripts that redirect each shared library to its archive.
//! Without the archives, or with `PYR_LINK=dynamic`, the binaries are linked dynamically.

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process::Command,
};

const STATIC_ARCHIVES: [&str; 4] = ["libc.a", "libm.a", "libgcc.a", "libgcc_eh.a"];
const SHARED_LIBRARIES: [&str; 7] = ["c", "m", "gcc_s", "dl", "rt", "util", "pthread"];
/// The symbols that commands execute, written by `make link-order`.
const LINK_ORDER_FILE: &str = "release/link-order.txt";

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rerun-if-changed={LINK_ORDER_FILE}");
    println!("cargo::rerun-if-env-changed=PYR_LINK");
    let var = |name| env::var(name).unwrap_or_default();
    let is_enabled = var("PROFILE") == "release"
        && var("PYR_LINK") != "dynamic"
        && var("TARGET") == var("HOST")
        && var("TARGET").ends_with("-linux-gnu")
        && !var("CARGO_ENCODED_RUSTFLAGS").contains("crt-static")
        && !var("CARGO_ENCODED_RUSTFLAGS").contains("sanitizer");
    if !is_enabled || !STATIC_ARCHIVES.iter().all(|archive| is_installed(archive)) {
        return Ok(());
    }
    let output_directory = PathBuf::from(var("OUT_DIR"));
    let archives = STATIC_ARCHIVES.map(|archive| format!("-l:{archive}")).join(" ");
    for library in SHARED_LIBRARIES {
        fs::write(
            output_directory.join(format!("lib{library}.so")),
            format!("GROUP({archives})\n"),
        )?;
    }
    for argument in [&format!("-L{}", output_directory.display()), "-static", "-no-pie"] {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    let has_custom_linker =
        var("CARGO_ENCODED_RUSTFLAGS").contains("link") || !var("RUSTC_LINKER").is_empty();
    if !has_custom_linker && let Some(lld_directory) = find_bundled_lld(&var("RUSTC")) {
        order_symbols(&lld_directory, &output_directory)?;
    }
    Ok(())
}

/// Links the code that commands execute contiguously, so that a process faults in fewer pages.
///
/// The file has exact names for C functions. A Rust function has a glob, because its mangled name
/// contains hashes that vary between builds, and only a linker script accepts globs.
fn order_symbols(lld_directory: &Path, output_directory: &Path) -> io::Result<()> {
    let order_path = std::path::absolute(LINK_ORDER_FILE)?;
    let sections: String = fs::read_to_string(&order_path)?
        .lines()
        .filter(|symbol| symbol.starts_with("_R"))
        .map(|glob| format!("*(.text.{glob} .text.unlikely.{glob})\n"))
        .collect();
    let script_path = output_directory.join("layout.ld");
    let script = format!("SECTIONS {{ .startup : {{\n{sections}}} }} INSERT BEFORE .text;\n");
    fs::write(&script_path, script)?;
    for argument in [
        &format!("-B{}", lld_directory.display()),
        "-fuse-ld=lld",
        &format!("-T{}", script_path.display()),
        "-Wl,--no-warn-symbol-ordering",
        "-Xlinker",
        &format!("--symbol-ordering-file={}", order_path.display()),
    ] {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    Ok(())
}

/// The directory of the toolchain's `ld.lld`. A distribution's Rust may have none.
fn find_bundled_lld(rustc: &str) -> Option<PathBuf> {
    let output = Command::new(rustc).args(["--print", "target-libdir"]).output().ok()?;
    let library_directory = Path::new(str::from_utf8(&output.stdout).ok()?.trim_end());
    let directory = library_directory.with_file_name("bin/gcc-ld");
    directory.join("ld.lld").exists().then_some(directory)
}

/// `cc` prints an absolute path only if it finds `archive`.
fn is_installed(archive: &str) -> bool {
    let output = Command::new("cc").arg(format!("-print-file-name={archive}")).output();
    output.is_ok_and(|output| output.stdout.starts_with(b"/"))
}
