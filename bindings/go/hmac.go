package privcall

// #include <privcall/keys.h>
import "C"

import (
	"crypto"
	"unsafe"
)

// An HMAC is a secret in the vault that makes and verifies MACs.
type HMAC struct{ handle *handle }

// HMACFromFile loads a secret's file or a link. A key is a line's own bytes.
func HMACFromFile(path string) (*HMAC, error) {
	return newHMAC(secretFromFile(C.PRIVCALL_HMAC, path))
}

// HMACFromEnv loads a secret from an environment variable, and wipes the variable.
func HMACFromEnv(name string) (*HMAC, error) {
	return newHMAC(secretFromEnv(C.PRIVCALL_HMAC, name))
}

func newHMAC(h *handle, err error) (*HMAC, error) {
	if err != nil {
		return nil, err
	}
	return &HMAC{h}, nil
}

// Sum returns the MAC of data under the newest key. The hash is SHA-256, SHA-384 or SHA-512.
func (h *HMAC) Sum(hash crypto.Hash, data []byte) ([]byte, error) {
	return h.handle.output(C.PRIVCALL_MAC_MAX, func(secret, out unsafe.Pointer, outLen *C.size_t) C.int {
		return C.privcall_hmac(asSecret(secret), uint32(hashNumbers[hash]), unsafe.Pointer(&notEmpty(data)[0]), size(data), out, outLen)
	})
}

// Verify returns [ErrInvalidToken] unless mac is the whole MAC of data under one of the keys.
func (h *HMAC) Verify(hash crypto.Hash, data, mac []byte) error {
	return verdict(h.handle.use(func(secret unsafe.Pointer) C.int {
		return C.privcall_hmac_verify(asSecret(secret), uint32(hashNumbers[hash]), unsafe.Pointer(&notEmpty(data)[0]), size(data), unsafe.Pointer(&notEmpty(mac)[0]), size(mac))
	}))
}

// Close waits for the calls in flight, and frees the secret. Closing again does nothing.
func (h *HMAC) Close() error { return h.handle.close() }
