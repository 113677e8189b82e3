package privcall

// #include <privcall/keys.h>
// #include <stdlib.h>
import "C"

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/subtle"
	"io"
	"syscall"
	"unsafe"
)

const pkcs1Overhead = 11

// It is a type of its own, since a TLS 1.2 server refuses any other key that has a Decrypt method.
type rsaKey struct{ signer }

func (k *rsaKey) Decrypt(_ io.Reader, ciphertext []byte, opts crypto.DecrypterOpts) ([]byte, error) {
	switch opts := opts.(type) {
	case nil:
		return k.decrypt(C.struct_privcall_scheme{padding: C.PRIVCALL_PKCS1}, ciphertext)
	case *rsa.PKCS1v15DecryptOptions:
		if opts == nil || opts.SessionKeyLen <= 0 {
			return k.Decrypt(nil, ciphertext, nil)
		}
		return k.decryptSessionKey(ciphertext, opts.SessionKeyLen)
	case *rsa.OAEPOptions:
		scheme, err := oaepScheme(opts)
		if err != nil {
			return nil, err
		}
		// C may not be given a struct that points to Go's memory.
		scheme.label, scheme.label_len = C.CBytes(opts.Label), size(opts.Label)
		defer C.free(scheme.label)
		return k.decrypt(scheme, ciphertext)
	}
	return nil, badArgument("Decrypt does not take options of type %T", opts)
}

func (k *rsaKey) decrypt(scheme C.struct_privcall_scheme, ciphertext []byte) ([]byte, error) {
	scheme.size = C.sizeof_struct_privcall_scheme
	message, err := k.handle.output(k.room, func(key, out unsafe.Pointer, outLen *C.size_t) C.int {
		return C.privcall_key_decrypt((*C.struct_privcall_key)(key), &scheme, unsafe.Pointer(&notEmpty(ciphertext)[0]), size(ciphertext), out, outLen)
	})
	if f, _ := err.(*failure); f != nil && f.cause == syscall.EINVAL {
		f.cause = rsa.ErrDecryption
	}
	return message, err
}

// decryptSessionKey gives random bytes for a message of the wrong length, with no branch on that.
func (k *rsaKey) decryptSessionKey(ciphertext []byte, length int) ([]byte, error) {
	if length > k.room-pkcs1Overhead {
		return nil, rsa.ErrDecryption
	}
	sessionKey := make([]byte, length)
	if _, err := rand.Read(sessionKey); err != nil {
		return nil, err
	}
	message, err := k.Decrypt(nil, ciphertext, nil)
	if err != nil {
		return nil, err
	}
	isRight := subtle.ConstantTimeEq(int32(len(message)), int32(length))
	subtle.ConstantTimeCopy(isRight, sessionKey, message[:length]) // Its capacity is k.room.
	return sessionKey, nil
}
