//! Checks each line of standard input against a password that this program never holds.
//! docs/bindings.md says how to build it.

use passwords::Vault;
use std::fs::File;
use std::io::{self, BufRead};
use std::path::Path;
use std::process::ExitCode;

fn answer_guesses(path: &Path) -> io::Result<()> {
    let vault = Vault::open()?;
    // The vault reads the file itself, so this program never has its bytes.
    vault.load(File::open(path)?)?;
    vault.lock()?;
    for line in io::stdin().lock().split(b'\n') {
        let line = line?;
        let is_right = vault.check(line.strip_suffix(b"\r").unwrap_or(&line))? == 1;
        println!("{}", if is_right { "accepted" } else { "rejected" });
    }
    Ok(())
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args_os().collect();
    if arguments.len() != 2 {
        eprintln!("usage: caller PASSWORD-FILE < GUESSES");
        return ExitCode::from(2);
    }
    let path = Path::new(&arguments[1]);
    if let Err(error) = answer_guesses(path) {
        eprintln!("caller: {}: {error}", path.display());
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}
