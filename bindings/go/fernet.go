package privcall

// #include <privcall/keys.h>
// static size_t token_size(size_t len) { return PRIVCALL_FERNET_SIZE(len); }
import "C"

import (
	"time"
	"unsafe"
)

// A Fernet is a secret in the vault that makes and opens Fernet tokens, which are URL-safe text.
type Fernet struct{ handle *handle }

// FernetFromFile loads a secret's file or a link. A key is 32 bytes in base64.
func FernetFromFile(path string) (*Fernet, error) {
	return newFernet(secretFromFile(C.PRIVCALL_FERNET, path))
}

// FernetFromEnv loads a secret from an environment variable, and wipes the variable.
func FernetFromEnv(name string) (*Fernet, error) {
	return newFernet(secretFromEnv(C.PRIVCALL_FERNET, name))
}

func newFernet(h *handle, err error) (*Fernet, error) {
	if err != nil {
		return nil, err
	}
	return &Fernet{h}, nil
}

// Encrypt returns a token that holds the message and the time, under the newest key.
func (f *Fernet) Encrypt(message []byte) ([]byte, error) {
	room := int(C.token_size(size(message)))
	return f.handle.output(room, func(secret, out unsafe.Pointer, outLen *C.size_t) C.int {
		return C.privcall_fernet_encrypt(asSecret(secret), unsafe.Pointer(&notEmpty(message)[0]), size(message), out, outLen)
	})
}

// Decrypt returns the message of a token that one of the keys made, or else [ErrInvalidToken].
// A token that is older than ttl gives [ErrExpiredToken]. The ttl is rounded up to whole seconds,
// and 0 means no limit.
func (f *Fernet) Decrypt(token []byte, ttl time.Duration) ([]byte, error) {
	if ttl < 0 {
		return nil, badArgument("the ttl is negative: %v", ttl)
	}
	seconds := (C.uint64_t(ttl) + C.uint64_t(time.Second-1)) / C.uint64_t(time.Second)
	message, err := f.handle.output(len(token), func(secret, out unsafe.Pointer, outLen *C.size_t) C.int {
		return C.privcall_fernet_decrypt(asSecret(secret), unsafe.Pointer(&notEmpty(token)[0]), size(token), seconds, out, outLen)
	})
	return message, verdict(err)
}

// Close waits for the calls in flight, and frees the secret. Closing again does nothing.
func (f *Fernet) Close() error { return f.handle.close() }
