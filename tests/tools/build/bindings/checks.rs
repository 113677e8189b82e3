//! Checks the Rust crate of sample.c, as its user would.

use sample::{Error, Options, Vault};
use std::fs::{self, File};
use std::time::Duration;
use std::{io, thread};

const EIO: i32 = 5;
const EINVAL: i32 = 22;
const ENOSPC: i32 = 28;
const ERANGE: i32 = 34;
const ETIMEDOUT: i32 = 110;
const ESTALE: i32 = 116;

fn failure<T: std::fmt::Debug>(errno: i32, outcome: Result<T, Error>) -> Error {
    let error = outcome.unwrap_err();
    assert_eq!(error.errno, errno, "{error}");
    error
}

fn integers_keep_their_width_and_sign(vault: &Vault) -> io::Result<()> {
    let (_, text) = vault.show_signed(i8::MIN, i16::MIN, i32::MIN, i64::MIN, true, 80)?;
    assert_eq!(text, b"-128 -32768 -2147483648 -9223372036854775808 1");
    let (_, text) = vault.show_unsigned(u8::MAX, u16::MAX, u32::MAX, u64::MAX, 80)?;
    assert_eq!(text, b"255 65535 4294967295 18446744073709551615");
    assert_eq!(failure(EIO, vault.give(-17280)).result, Some(-17280));
    Ok(())
}

fn bytes_go_in_and_out_and_a_routine_runs_once(vault: &Vault) -> io::Result<()> {
    assert_eq!(vault.swap(&[1, 0], 9, &[3], 2)?, (1, vec![3], vec![1, 0]));
    assert_eq!(
        failure(ENOSPC, vault.swap(&[0; 5], 9, &[], 4)).needed,
        Some(5)
    );
    failure(ERANGE, vault.swap(&[], usize::MAX, &[], 0));
    assert_eq!(vault.swap(&[], 0, &[], 0)?, (3, vec![], vec![]));
    Ok(())
}

fn files_are_files(vault: &Vault) -> io::Result<()> {
    fs::write("original", "text")?;
    let source = File::open("original")?;
    vault.copy(&source, File::create("copy")?)?;
    assert_eq!(fs::read("copy")?, b"text");
    vault.lock()?;
    let error = io::Error::from(vault.load(&source).unwrap_err());
    assert_eq!(error.kind(), io::ErrorKind::PermissionDenied);
    assert!(error.to_string().starts_with("sample_load: a set-up"));
    Ok(())
}

fn lines_streams_and_a_routines_own_error_text(vault: &Vault) -> io::Result<()> {
    fs::write("original", "title\ntext")?;
    let (source, target) = (File::open("original")?, File::create("copy")?);
    assert_eq!(vault.relay(&source, &source, &target)?, 5);
    assert_eq!(fs::read("copy")?, b"titletext");
    fs::write("original", "\n")?;
    let error = vault.relay(File::open("original")?, source, target);
    let message = error.unwrap_err().to_string();
    assert_eq!(
        message,
        "sample_relay: the routine failed: the title is 100% empty"
    );
    Ok(())
}

fn an_error_belongs_to_its_call(vault: &Vault) -> io::Result<()> {
    let fail = |errno: i32| {
        for _ in 0..200 {
            let message = failure(errno, vault.give((-errno).into())).message;
            let cause = message.rsplit(": ").next().unwrap();
            assert!(io::Error::from_raw_os_error(errno)
                .to_string()
                .starts_with(cause));
        }
    };
    thread::scope(|scope| {
        for errno in 1..5 {
            scope.spawn(move || fail(errno));
        }
    });
    Ok(())
}

fn options_reach_the_library(vault: &Vault) -> io::Result<()> {
    let usual = Options::default();
    assert_eq!(vault.backend(), "process");
    for backends in ["nonesuch", "process\0"] {
        failure(EINVAL, Vault::open_with(Options { backends, ..usual }));
    }
    let timeout = Duration::MAX;
    failure(ERANGE, Vault::open_with(Options { timeout, ..usual }));
    let (timeout, restart) = (Duration::from_secs(5), true);
    let other = Vault::open_with(Options {
        timeout,
        restart,
        ..usual
    })?;
    other.lock()?;
    other.checkpoint(0)?;
    failure(ETIMEDOUT, other.wait());
    assert_eq!((other.give(1)?, other.restarts()), (1, 1));
    failure(ESTALE, other.checkpoint(0));
    Ok(())
}

fn dropping_closes(_: &Vault) -> io::Result<()> {
    let mappings = || fs::read_to_string("/proc/self/maps").map(|m| m.matches("memfd:").count());
    let before = mappings()?;
    let other = Vault::open()?;
    assert!(mappings()? > before);
    drop(other);
    assert_eq!(mappings()?, before);
    Ok(())
}

fn names_that_clash_still_work(vault: &Vault) -> io::Result<()> {
    assert_eq!(vault.close(1, 2, 3, 4, 5, 6)?, 21);
    assert_eq!(vault.lock_(1, 1, 2, 3, 4, 5)?, (15, b"x".to_vec()));
    assert_eq!(
        vault.get_http_key(b"ab", File::open("/dev/null")?, 1, 2, 3)?,
        8
    );
    let values = [
        vault.import()?,
        vault.bytes()?,
        vault.int()?,
        vault.new()?,
        vault.into_()?,
        vault.init()?,
        vault.read_byte()?,
        vault.open_()?,
        vault.x2fa()?,
        vault.len()?,
        vault.drop()?,
        vault.self_()?,
    ];
    assert!(values.into_iter().eq(1..13));
    Ok(())
}

fn main() -> io::Result<()> {
    for check in [
        integers_keep_their_width_and_sign,
        bytes_go_in_and_out_and_a_routine_runs_once,
        files_are_files,
        lines_streams_and_a_routines_own_error_text,
        an_error_belongs_to_its_call,
        options_reach_the_library,
        dropping_closes,
        names_that_clash_still_work,
    ] {
        check(&Vault::open()?)?;
    }
    println!("done");
    Ok(())
}
