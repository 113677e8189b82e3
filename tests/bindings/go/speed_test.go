package checks

import (
	"crypto"
	"crypto/rand"
	"testing"
)

func compare(b *testing.B, plain, vault func() ([]byte, error)) {
	measure := func(name string, operation func() ([]byte, error)) {
		b.Run(name, func(b *testing.B) {
			for i := 0; i < b.N; i++ {
				must(operation())
			}
		})
	}
	measure("plain", plain)
	measure("vault", vault)
}

func compareSigners(b *testing.B, plain crypto.Signer, hash crypto.Hash) {
	key, digest := inVault(b, plain), digestOf(crypto.SHA256)
	compare(b, func() ([]byte, error) { return plain.Sign(rand.Reader, digest, hash) },
		func() ([]byte, error) { return key.Sign(rand.Reader, digest, hash) })
}

func BenchmarkRSA2048(b *testing.B) { compareSigners(b, plainRSA(), crypto.SHA256) }
func BenchmarkP256(b *testing.B)    { compareSigners(b, plainP256(), crypto.SHA256) }
func BenchmarkEd25519(b *testing.B) { compareSigners(b, plainEd25519(), 0) }

func BenchmarkHMAC(b *testing.B) {
	secret, plain := hmacPair(b)
	compare(b, func() ([]byte, error) { return plain.Sum(crypto.SHA256, message) },
		func() ([]byte, error) { return secret.Sum(crypto.SHA256, message) })
}

func BenchmarkFernet(b *testing.B) {
	secret, plain := fernetPair(b)
	compare(b, func() ([]byte, error) { return plain.Encrypt(message) },
		func() ([]byte, error) { return secret.Encrypt(message) })
}

func BenchmarkAESGCM(b *testing.B) {
	secret, plain := aesPair(b, 32)
	compare(b, func() ([]byte, error) { return plain.Seal(message, nil) },
		func() ([]byte, error) { return secret.Seal(message, nil) })
}
