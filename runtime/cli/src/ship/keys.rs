//! `tenon keygen` and `tenon sign`, in the minisign format.

use crate::files;
use crate::home::{self, Home};
use crate::output::{self, Usage};
use anyhow::{Context, Result, bail, ensure};
use minisign::{KeyAlgorithm, KeyPair, SecretKey, SecretKeyBox};
use std::fs::{self, File};
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use tenon_loader::signature_path;

const PASSWORD_VARIABLE: &str = "TENON_KEY_PASSWORD";

#[derive(clap::Args)]
struct KeyOption {
    /// The secret key [default: signing.key in the home folder]
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
}

impl KeyOption {
    fn path(&self) -> Result<PathBuf> {
        match &self.key {
            Some(key) => Ok(std::path::absolute(key)?),
            None => Ok(Home::find()?.path().join("signing.key")),
        }
    }
}

#[derive(clap::Args)]
pub struct KeygenArgs {
    #[command(flatten)]
    key: KeyOption,
    /// Do not encrypt the secret key. Otherwise its password is asked for, or taken from TENON_KEY_PASSWORD
    #[arg(long)]
    no_password: bool,
}

#[derive(clap::Args)]
pub struct SignArgs {
    /// A library, and any helper libraries that it needs
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    key: KeyOption,
    /// One line that is signed too, and that `inspect` shows [default: the time and the file's name]
    #[arg(long, value_name = "TEXT")]
    comment: Option<String>,
}

pub fn keygen(args: &KeygenArgs) -> Result<()> {
    let secret = args.key.path()?;
    let public = secret.with_extension("pub");
    ensure!(secret != public, Usage("--key names the secret key; the public one goes beside it, as `.pub`".into()));
    if let Some(taken) = [&secret, &public].into_iter().find(|path| path.symlink_metadata().is_ok()) {
        bail!("{} exists, and a key is never overwritten; name another with --key", taken.display());
    }
    let KeyPair { pk, sk } = match args.no_password {
        true => KeyPair::generate_unencrypted_keypair(KeyAlgorithm::Ed25519)?,
        false => KeyPair::generate_encrypted_keypair(KeyAlgorithm::Ed25519, Some(new_password()?))?,
    };
    secret.parent().map(home::create_private).transpose()?;
    files::create(&secret, &sk.to_box(Some("tenon secret key"))?.to_bytes(), 0o600, false)?;
    files::create(&public, &pk.to_box()?.to_bytes(), 0o644, false)?;
    output::note(format_args!("The secret key is {}. Keep it private, and back it up.", secret.display()));
    output::note(format_args!("The public key is {}. Your users give it to `tenon trust add`:", public.display()));
    output::print(pk.to_base64())
}

pub fn sign(args: &SignArgs) -> Result<()> {
    let key = read_secret_key(&args.key.path()?)?;
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let sign = |file: &Path| {
        ensure!(fs::metadata(file)?.is_file(), "it is no regular file");
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let comment = args.comment.clone().unwrap_or_else(|| format!("timestamp:{now}\tfile:{name}\thashed"));
        Ok(minisign::sign(None, &key, File::open(file)?, Some(&comment), None)?)
    };
    let signatures =
        args.files.iter().map(|file| sign(file).with_context(|| format!("cannot sign {}", file.display())));
    for (signature, file) in signatures.collect::<Result<Vec<_>>>()?.iter().zip(&args.files) {
        files::create(&signature_path(file), &signature.to_bytes(), 0o644, true)?;
        output::print(signature_path(file).display())?;
    }
    Ok(())
}

fn read_secret_key(path: &Path) -> Result<SecretKey> {
    ensure!(
        path.exists(),
        "there is no key at {}; make one with `tenon keygen`, or name one with --key",
        path.display()
    );
    let read = || {
        #[cfg(unix)]
        ensure!(
            std::os::unix::fs::MetadataExt::mode(&fs::metadata(path)?) & 0o077 == 0,
            "other users have access to it; if it is a secret key, run `chmod 600` on it"
        );
        let key = SecretKeyBox::from(fs::read_to_string(path)?);
        let encrypted = |error: &minisign::PError| error.to_string().contains("might be encrypted");
        anyhow::Ok(match key.clone().into_unencrypted_secret_key() {
            Err(error) if encrypted(&error) => key.into_secret_key(Some(password("Password: ")?))?,
            plain => plain?,
        })
    };
    let key = read().with_context(|| format!("cannot use the key {}", path.display()))?;
    ensure!(key.algorithm() == KeyAlgorithm::Ed25519, "{} is no Ed25519 key, as hosts require", path.display());
    Ok(key)
}

fn password(prompt: &str) -> Result<String> {
    if let Ok(password) = std::env::var(PASSWORD_VARIABLE) {
        return Ok(password);
    }
    ensure!(std::io::stdin().is_terminal(), "there is no terminal to ask for the password on; set {PASSWORD_VARIABLE}");
    Ok(rpassword::prompt_password(prompt)?)
}

fn new_password() -> Result<String> {
    let chosen = password("Password for the new key: ").context("give a password, or --no-password")?;
    ensure!(!chosen.is_empty(), "the password is empty; for a key without one, give --no-password");
    ensure!(chosen == password("The same again: ")?, "the passwords differ");
    Ok(chosen)
}
