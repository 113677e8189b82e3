// An HTTPS server whose TLS key and three secrets stay in the vault. See docs/rust.md.
//
//     MAC_KEY=... server ADDRESS CERTIFICATES KEY FERNET-KEYS AES-KEYS
//
// It answers a POST to /mac, /fernet/encrypt, /fernet/decrypt, /aes-gcm/encrypt or /aes-gcm/decrypt.
// It lets anyone use its keys, so give it test keys and a loopback address.

use std::error::Error;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;
use std::{env, thread};

use privcall::{AesGcm, Fernet, Hash, Hmac, PrivateKey};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::sign::SingleCertAndKey;
use rustls::{ServerConfig, ServerConnection, StreamOwned};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const REQUEST_MAX: u64 = 64 * 1024;
const TIMEOUT: Duration = Duration::from_secs(60);

struct Server {
    tls: Arc<ServerConfig>,
    hmac: Hmac,
    fernet: Fernet,
    aes: AesGcm,
}

fn main() -> ExitCode {
    let Err(error) = run() else {
        return ExitCode::SUCCESS;
    };
    eprintln!("server: {error}");
    ExitCode::FAILURE
}

fn run() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [address, certificates, key, fernet_keys, aes_keys] = &arguments[..] else {
        return Err(
            "usage: MAC_KEY=... server ADDRESS CERTIFICATES KEY FERNET-KEYS AES-KEYS".into(),
        );
    };
    let server = &Server {
        // SAFETY: The program has no other thread yet.
        hmac: unsafe { Hmac::from_env("MAC_KEY") }?,
        fernet: Fernet::from_file(fernet_keys)?,
        aes: AesGcm::from_file(aes_keys)?,
        tls: tls_config(certificates, key)?.into(),
    };

    let listener = TcpListener::bind(address)?;
    println!("listening at {}", listener.local_addr()?);
    thread::scope(|scope| {
        for socket in listener.incoming().flatten() {
            scope.spawn(|| {
                if let Err(error) = server.serve(socket) {
                    eprintln!("server: {error}");
                }
            });
        }
    });
    Ok(())
}

fn tls_config(certificates: &str, key: &str) -> Result<ServerConfig> {
    let chain =
        CertificateDer::pem_file_iter(certificates)?.collect::<std::result::Result<_, _>>()?;
    let key = privcall::rustls::certified_key(chain, PrivateKey::from_file(key)?)?;
    // Any provider will do. ring compiles fastest, but has no post-quantum key exchange.
    #[allow(deprecated)]
    let provider = rustls::crypto::ring::default_provider();
    Ok(ServerConfig::builder_with_provider(provider.into())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(key))))
}

impl Server {
    fn serve(&self, socket: TcpStream) -> Result<()> {
        socket.set_read_timeout(Some(TIMEOUT))?;
        socket.set_nodelay(true)?;
        let mut stream = StreamOwned::new(ServerConnection::new(self.tls.clone())?, socket);
        let (path, body) = read_request(&mut stream)?;
        let (status, body) = match self.answer(&path, &body) {
            Ok(body) => ("200 OK", body),
            Err(error) => ("400 Bad Request", error.to_string().into()),
        };
        let length = body.len();
        write!(
            stream,
            "HTTP/1.0 {status}\r\nContent-Length: {length}\r\n\r\n"
        )?;
        stream.write_all(&body)?;
        stream.conn.send_close_notify();
        Ok(stream.flush()?)
    }

    fn answer(&self, path: &str, body: &[u8]) -> Result<Vec<u8>> {
        Ok(match path {
            "/mac" => self.hmac.mac(Hash::Sha256, body)?,
            "/fernet/encrypt" => self.fernet.encrypt(body)?.into(),
            "/fernet/decrypt" => self.fernet.decrypt(body)?,
            "/aes-gcm/encrypt" => self.aes.encrypt(body, b"")?,
            "/aes-gcm/decrypt" => self.aes.decrypt(body, b"")?,
            _ => return Err("there is no such path".into()),
        })
    }
}

fn read_request(stream: impl Read) -> Result<(String, Vec<u8>)> {
    let mut reader = BufReader::new(stream.take(REQUEST_MAX));
    let mut lines = reader.by_ref().lines();
    let first = lines.next().ok_or("there is no request")??;
    let path = first.split(' ').nth(1).ok_or("the request has no path")?;
    let mut length: u16 = 0;
    for line in lines {
        match line?.to_ascii_lowercase().split_once(':') {
            Some(("content-length", value)) => length = value.trim().parse()?,
            Some(_) => {}
            None => break,
        }
    }
    let mut body = vec![0; length.into()];
    reader.read_exact(&mut body)?;
    Ok((path.to_owned(), body))
}
