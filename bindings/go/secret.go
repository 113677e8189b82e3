package privcall

// #include <privcall/keys.h>
import "C"

import (
	"errors"
	"fmt"
	"syscall"
	"unsafe"
)

// MaxMessageSize is the most bytes that a message, or its additional data, may have: 4 MiB.
const MaxMessageSize = C.PRIVCALL_MESSAGE_MAX

var (
	// ErrInvalidToken is the error for a MAC, a token or a ciphertext that none of the keys made.
	ErrInvalidToken = errors.New("privcall: invalid token")

	// ErrExpiredToken is the error for a genuine Fernet token that is too old, or from over a
	// minute ahead. It wraps ErrInvalidToken.
	ErrExpiredToken = fmt.Errorf("%w: expired", ErrInvalidToken)
)

// verdict tells a bad token from a failure of the vault.
func verdict(err error) error {
	switch {
	case errors.Is(err, syscall.EBADMSG):
		return ErrInvalidToken
	case errors.Is(err, syscall.EKEYEXPIRED):
		return ErrExpiredToken
	}
	return err
}

func secretFromFile(kind C.enum_privcall_secret_kind, path string) (*handle, error) {
	var secret *C.struct_privcall_secret
	err := callWithName(path, func(path *C.char) C.int {
		return C.privcall_secret_from_file(&secret, kind, path)
	})
	if err != nil {
		return nil, err
	}
	return newHandle(unsafe.Pointer(secret), freeSecret), nil
}

func secretFromEnv(kind C.enum_privcall_secret_kind, name string) (*handle, error) {
	var secret *C.struct_privcall_secret
	err := takeFromEnv(name, func(name *C.char) C.int {
		return C.privcall_secret_from_env(&secret, kind, name)
	})
	if err != nil {
		return nil, err
	}
	return newHandle(unsafe.Pointer(secret), freeSecret), nil
}

func freeSecret(secret unsafe.Pointer) { C.privcall_secret_free(asSecret(secret)) }

func asSecret(object unsafe.Pointer) *C.struct_privcall_secret {
	return (*C.struct_privcall_secret)(object)
}
