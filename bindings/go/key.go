package privcall

// #include <privcall/keys.h>
// #include <stdlib.h>
import "C"

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rsa"
	"crypto/x509"
	"io"
	"unsafe"
)

const longestECDSASignature = 139 // on P-521, in DER

// A PrivateKey is an RSA, ECDSA or Ed25519 key in the vault.
//
// As in the standard library, an RSA key is also a [crypto.Decrypter], for OAEP and PKCS #1 v1.5.
// The error for a bad ciphertext wraps [rsa.ErrDecryption]. But bad PKCS #1 v1.5 padding gives
// made-up bytes, since an error would help an attacker.
type PrivateKey interface {
	// Public returns an *rsa.PublicKey, an *ecdsa.PublicKey or an ed25519.PublicKey.
	Public() crypto.PublicKey

	// Sign signs a digest, or with Ed25519 a whole message. It takes the options that the standard
	// library's key of the same type takes, but refuses Ed25519ph and Ed25519ctx.
	//
	// The vault has its own random numbers, so rand is never read. If it is nil, an ECDSA signature
	// is deterministic, as in RFC 6979.
	Sign(rand io.Reader, digest []byte, opts crypto.SignerOpts) ([]byte, error)

	// Close waits for the key's calls in flight, and frees it. Closing again does nothing. The
	// garbage collector closes a key that is no longer reachable.
	Close() error
}

type signer struct {
	handle *handle
	public crypto.PublicKey
	room   int // for any signature or message
}

// PrivateKeyFromFile loads a key file or a link. The passphrase is nil unless the key is encrypted.
func PrivateKeyFromFile(path string, passphrase []byte) (PrivateKey, error) {
	var key *C.struct_privcall_key
	copied, release := copyToC(passphrase)
	defer release()
	err := callWithName(path, func(path *C.char) C.int {
		return C.privcall_key_from_file(&key, path, copied, size(passphrase))
	})
	if err != nil {
		return nil, err
	}
	return newPrivateKey(key, path)
}

// PrivateKeyFromEnv loads a key in PEM from an environment variable, and wipes the variable.
func PrivateKeyFromEnv(name string, passphrase []byte) (PrivateKey, error) {
	var key *C.struct_privcall_key
	copied, release := copyToC(passphrase)
	defer release()
	err := takeFromEnv(name, func(name *C.char) C.int {
		return C.privcall_key_from_env(&key, name, copied, size(passphrase))
	})
	if err != nil {
		return nil, err
	}
	return newPrivateKey(key, name)
}

// copyToC gives nil for no passphrase, and a function that wipes and frees the copy.
func copyToC(passphrase []byte) (unsafe.Pointer, func()) {
	if len(passphrase) == 0 {
		return nil, func() {}
	}
	copied := C.CBytes(passphrase)
	return copied, func() {
		wipe(unsafe.Slice((*byte)(copied), len(passphrase)))
		C.free(copied)
	}
}

func newPrivateKey(key *C.struct_privcall_key, source string) (PrivateKey, error) {
	k := signer{handle: newHandle(unsafe.Pointer(key), func(key unsafe.Pointer) {
		C.privcall_key_free((*C.struct_privcall_key)(key))
	})}
	var derLen C.size_t
	der := C.privcall_key_public(key, &derLen)

	// A key that does not parse is of none of these types.
	k.public, _ = x509.ParsePKIXPublicKey(C.GoBytes(unsafe.Pointer(der), C.int(derLen)))
	switch public := k.public.(type) {
	case *rsa.PublicKey:
		k.room = public.Size()
		return &rsaKey{k}, nil
	case *ecdsa.PublicKey:
		k.room = longestECDSASignature
	case ed25519.PublicKey:
		k.room = ed25519.SignatureSize
	default:
		k.Close()
		return nil, badArgument("%s: Go signs only with RSA, P-256, P-384, P-521 and Ed25519 keys", source)
	}
	return &k, nil
}

func (k *signer) Public() crypto.PublicKey { return k.public }

func (k *signer) Sign(rand io.Reader, digest []byte, opts crypto.SignerOpts) ([]byte, error) {
	var scheme C.struct_privcall_scheme
	var err error
	switch k.public.(type) {
	case *rsa.PublicKey:
		scheme, err = rsaSigningScheme(opts, len(digest))
	case *ecdsa.PublicKey:
		if rand == nil {
			scheme.is_deterministic = 1
			scheme.hash, err = hashNumber(hashOf(opts))
		}
	case ed25519.PublicKey:
		if hashOf(opts) != 0 || hasEd25519Context(opts) {
			err = badArgument("Ed25519ph and Ed25519ctx are not supported")
		}
	}
	if err != nil {
		return nil, err
	}
	scheme.size = C.sizeof_struct_privcall_scheme
	return k.handle.output(k.room, func(key, out unsafe.Pointer, outLen *C.size_t) C.int {
		return C.privcall_key_sign((*C.struct_privcall_key)(key), &scheme, unsafe.Pointer(&notEmpty(digest)[0]), size(digest), out, outLen)
	})
}

func (k *signer) Close() error { return k.handle.close() }
