use std::time::{Duration, SystemTime};

use privcall::ErrorKind::{Expired, InvalidInput, Unauthentic};
use privcall::{AesGcm, Fernet, Hash, Hmac};
use ring::{aead, hmac};

use crate::{MESSAGE, assert_fails, write_keys};

const MAC_KEY: &str = "a-key-of-at-least-thirty-two-bytes";
const MESSAGE_MAX: usize = 4 << 20;
const SIZES: [usize; 7] = [0, 1, 15, 16, 17, 32, 70_000];

#[test]
fn hmac_agrees_with_ring() {
    let ours = Hmac::from_file(write_keys("mac.key", &[MAC_KEY])).unwrap();
    for (hash, algorithm) in [
        (Hash::Sha256, hmac::HMAC_SHA256),
        (Hash::Sha384, hmac::HMAC_SHA384),
        (Hash::Sha512, hmac::HMAC_SHA512),
    ] {
        for data in SIZES.map(|size| vec![7; size]) {
            let mac = ours.mac(hash, &data).unwrap();
            hmac::verify(&hmac::Key::new(algorithm, MAC_KEY.as_bytes()), &data, &mac).unwrap();
            ours.verify(hash, &data, &mac).unwrap();
            assert_fails(ours.verify(hash, MESSAGE, &mac), Unauthentic, "");
            assert_fails(ours.verify(hash, &data, &mac[..16]), Unauthentic, "");
            assert_fails(ours.verify(hash, &data, b""), Unauthentic, "");
        }
    }
    assert_fails(ours.mac(Hash::Sha1, MESSAGE), InvalidInput, "");
}

#[test]
fn hmac_keys_rotate() {
    let ours = Hmac::from_file(write_keys("mac.key", &[MAC_KEY])).unwrap();
    let (old_mac, new_key) = (ours.mac(Hash::Sha256, MESSAGE).unwrap(), MAC_KEY.repeat(2));

    write_keys("mac.key", &[&new_key, MAC_KEY]);
    assert_ne!(ours.mac(Hash::Sha256, MESSAGE).unwrap(), old_mac);
    ours.verify(Hash::Sha256, MESSAGE, &old_mac).unwrap();

    write_keys("mac.key", &[&new_key]);
    assert_fails(
        ours.verify(Hash::Sha256, MESSAGE, &old_mac),
        Unauthentic,
        "",
    );
}

fn fernets() -> (Fernet, fernet::Fernet) {
    let key = fernet::Fernet::generate_key();
    let ours = Fernet::from_file(write_keys("fernet.key", &[&key])).unwrap();
    (ours, fernet::Fernet::new(&key).unwrap())
}

#[test]
fn fernet_agrees_with_the_fernet_crate() {
    let (ours, theirs) = fernets();
    for message in SIZES.map(|size| vec![7; size]) {
        assert_eq!(
            theirs.decrypt(&ours.encrypt(&message).unwrap()).unwrap(),
            message
        );
        assert_eq!(ours.decrypt(theirs.encrypt(&message)).unwrap(), message);
    }
    let foreign = fernet::Fernet::new(&fernet::Fernet::generate_key())
        .unwrap()
        .encrypt(MESSAGE);
    for token in [foreign.as_bytes(), b"", b"gAAAAA", b"\xff\0"] {
        assert_fails(ours.decrypt(token), Unauthentic, "");
    }
}

#[test]
fn a_fernet_token_expires() {
    let (ours, theirs) = fernets();
    let (now, hours) = (
        SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs(),
        |n: u64| Duration::from_secs(n * 3600),
    );
    let old = theirs.encrypt_at_time(MESSAGE, now - 2 * 3600);
    assert_eq!(ours.decrypt(&old).unwrap(), MESSAGE);
    assert_eq!(ours.decrypt_with_ttl(&old, hours(3)).unwrap(), MESSAGE);
    assert_eq!(ours.decrypt_with_ttl(&old, Duration::MAX).unwrap(), MESSAGE);
    assert_fails(ours.decrypt_with_ttl(&old, hours(1)), Expired, "");
    let early = theirs.encrypt_at_time(MESSAGE, now + 3600);
    assert_fails(ours.decrypt_with_ttl(early, hours(3)), Expired, "");
    // Rounded down, it must not turn into no limit.
    assert_fails(
        ours.decrypt_with_ttl(&old, Duration::from_millis(999)),
        InvalidInput,
        "a second",
    );
}

#[test]
fn aes_gcm_agrees_with_ring() {
    for algorithm in [&aead::AES_128_GCM, &aead::AES_256_GCM] {
        let size = algorithm.key_len();
        let ours = AesGcm::from_file(write_keys("aes.key", &[&"a5".repeat(size)])).unwrap();
        let theirs =
            aead::LessSafeKey::new(aead::UnboundKey::new(algorithm, &vec![0xa5; size]).unwrap());
        for message in SIZES.map(|size| vec![7; size]) {
            let mut sealed = ours.encrypt(&message, b"row 1").unwrap();
            assert_eq!(ours.decrypt(&sealed, b"row 1").unwrap(), message);
            assert_fails(ours.decrypt(&sealed, b"row 2"), Unauthentic, "");
            assert_fails(ours.decrypt(&sealed[..27], b"row 1"), Unauthentic, "");

            let (nonce, rest) = sealed.split_at_mut(aead::NONCE_LEN);
            let nonce = aead::Nonce::try_assume_unique_for_key(nonce).unwrap();
            assert_eq!(
                theirs
                    .open_in_place(nonce, aead::Aad::from(b"row 1"), rest)
                    .unwrap(),
                message
            );
        }
    }
}

#[test]
fn a_message_may_have_four_mebibytes_and_no_more() {
    let (fernet, _) = fernets();
    let aes = AesGcm::from_file(write_keys("aes.key", &[&"a5".repeat(32)])).unwrap();
    let too_long = vec![7; MESSAGE_MAX + 1];
    let longest = &too_long[1..];
    assert!(fernet.decrypt(fernet.encrypt(longest).unwrap()).unwrap() == longest);
    assert!(
        aes.decrypt(&aes.encrypt(longest, longest).unwrap(), longest)
            .unwrap()
            == longest
    );
    assert_fails(fernet.encrypt(&too_long), InvalidInput, "4 MiB");
    assert_fails(aes.encrypt(&too_long, b""), InvalidInput, "4 MiB");
}
