package privcall

// #include <privcall/keys.h>
import "C"

import (
	"crypto"
	"crypto/rsa"
	"math"
	"reflect"
)

var hashNumbers = map[crypto.Hash]C.int32_t{
	crypto.SHA1:       C.PRIVCALL_SHA1,
	crypto.SHA224:     C.PRIVCALL_SHA224,
	crypto.SHA256:     C.PRIVCALL_SHA256,
	crypto.SHA384:     C.PRIVCALL_SHA384,
	crypto.SHA512:     C.PRIVCALL_SHA512,
	crypto.SHA512_224: C.PRIVCALL_SHA512_224,
	crypto.SHA512_256: C.PRIVCALL_SHA512_256,
	crypto.SHA3_224:   C.PRIVCALL_SHA3_224,
	crypto.SHA3_256:   C.PRIVCALL_SHA3_256,
	crypto.SHA3_384:   C.PRIVCALL_SHA3_384,
	crypto.SHA3_512:   C.PRIVCALL_SHA3_512,
}

func hashNumber(hash crypto.Hash) (C.int32_t, error) {
	number, isKnown := hashNumbers[hash]
	if !isKnown {
		return 0, badArgument("the hash must be SHA-1, SHA-2 or SHA-3, not %v", hash)
	}
	return number, nil
}

func isNil(opts crypto.SignerOpts) bool {
	value := reflect.ValueOf(opts)
	return opts == nil || value.Kind() == reflect.Pointer && value.IsNil()
}

func hashOf(opts crypto.SignerOpts) crypto.Hash {
	if isNil(opts) {
		return 0
	}
	return opts.HashFunc()
}

func rsaSigningScheme(opts crypto.SignerOpts, digestLen int) (scheme C.struct_privcall_scheme, err error) {
	if isNil(opts) {
		return scheme, badArgument("an RSA signature needs options, such as crypto.SHA256")
	}
	hash := opts.HashFunc()
	pss, isPSS := opts.(*rsa.PSSOptions)
	scheme.padding = C.PRIVCALL_PKCS1
	switch {
	case isPSS:
		scheme.padding = C.PRIVCALL_PSS
		if scheme.salt_len, err = saltLength(pss.SaltLength); err != nil {
			return scheme, err
		}
	case hash == 0, hash == crypto.MD5SHA1 && digestLen == hash.Size():
		return scheme, nil // These are signed with no DigestInfo around them.
	}
	scheme.hash, err = hashNumber(hash)
	return scheme, err
}

func saltLength(length int) (C.int32_t, error) {
	switch {
	case length == rsa.PSSSaltLengthAuto:
		return C.PRIVCALL_SALT_MAX, nil
	case length == rsa.PSSSaltLengthEqualsHash:
		return C.PRIVCALL_SALT_AS_DIGEST, nil
	case length < 0 || length > math.MaxInt32:
		return 0, badArgument("a PSS salt cannot have %d bytes", length)
	}
	return C.int32_t(length), nil
}

// oaepScheme leaves the label to its caller.
func oaepScheme(opts *rsa.OAEPOptions) (scheme C.struct_privcall_scheme, err error) {
	if opts == nil {
		return scheme, badArgument("OAEP needs options that name a hash")
	}
	scheme.padding = C.PRIVCALL_OAEP
	if scheme.hash, err = hashNumber(opts.Hash); err == nil && maskHashOf(opts) != 0 {
		scheme.mask_hash, err = hashNumber(maskHashOf(opts))
	}
	return scheme, err
}
