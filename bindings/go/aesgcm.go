package privcall

// #include <privcall/keys.h>
import "C"

import "unsafe"

// An AESGCM is a secret in the vault that encrypts with AES-GCM. It does not implement
// [crypto/cipher.AEAD], whose Seal could report a failure of the vault only by a panic.
type AESGCM struct{ handle *handle }

// AESGCMFromFile loads a secret's file or a link. A key is 16 or 32 bytes in hex or base64.
func AESGCMFromFile(path string) (*AESGCM, error) {
	return newAESGCM(secretFromFile(C.PRIVCALL_AES_GCM, path))
}

// AESGCMFromEnv loads a secret from an environment variable, and wipes the variable.
func AESGCMFromEnv(name string) (*AESGCM, error) {
	return newAESGCM(secretFromEnv(C.PRIVCALL_AES_GCM, name))
}

func newAESGCM(h *handle, err error) (*AESGCM, error) {
	if err != nil {
		return nil, err
	}
	return &AESGCM{h}, nil
}

// Seal encrypts under the newest key. It returns a nonce of 12 bytes that the vault chose at
// random, the ciphertext, and a tag of 16 bytes.
func (a *AESGCM) Seal(plaintext, additionalData []byte) ([]byte, error) {
	room := len(plaintext) + C.PRIVCALL_AES_GCM_OVERHEAD
	return a.handle.output(room, func(secret, out unsafe.Pointer, outLen *C.size_t) C.int {
		return C.privcall_aes_gcm_encrypt(asSecret(secret), unsafe.Pointer(&notEmpty(plaintext)[0]), size(plaintext),
			unsafe.Pointer(&notEmpty(additionalData)[0]), size(additionalData), out, outLen)
	})
}

// Open returns what one of the keys sealed with that additional data, or else [ErrInvalidToken].
func (a *AESGCM) Open(sealed, additionalData []byte) ([]byte, error) {
	plaintext, err := a.handle.output(len(sealed), func(secret, out unsafe.Pointer, outLen *C.size_t) C.int {
		return C.privcall_aes_gcm_decrypt(asSecret(secret), unsafe.Pointer(&notEmpty(sealed)[0]), size(sealed),
			unsafe.Pointer(&notEmpty(additionalData)[0]), size(additionalData), out, outLen)
	})
	return plaintext, verdict(err)
}

// Close waits for the calls in flight, and frees the secret. Closing again does nothing.
func (a *AESGCM) Close() error { return a.handle.close() }
