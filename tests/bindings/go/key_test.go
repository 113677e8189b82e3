package checks

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"io/fs"
	"math"
	"os/exec"
	"syscall"
	"testing"

	privcall "privcall.invalid/privcall.git/bindings/go"
)

var hashes = []crypto.Hash{crypto.SHA1, crypto.SHA224, crypto.SHA256, crypto.SHA384, crypto.SHA512}

func TestPKCS1SignaturesAreThoseOfTheStandardLibrary(t *testing.T) {
	plain := plainRSA()
	key := inVault(t, plain)
	if !plain.PublicKey.Equal(key.Public()) {
		t.Error("the public key differs")
	}
	for _, hash := range append(hashes, crypto.MD5SHA1) {
		digest := digestOf(hash)
		wantBytes(t, must(key.Sign(rand.Reader, digest, hash)), must(plain.Sign(rand.Reader, digest, hash)))
	}
	wantBytes(t, must(key.Sign(nil, message, crypto.Hash(0))), must(plain.Sign(nil, message, crypto.Hash(0))))
}

func TestPSSSignaturesHaveTheSaltThatWasAskedFor(t *testing.T) {
	plain := plainRSA()
	key := inVault(t, plain)
	for _, hash := range hashes {
		longest := plain.Size() - hash.Size() - 2
		for asked, length := range map[int]int{rsa.PSSSaltLengthAuto: longest, rsa.PSSSaltLengthEqualsHash: hash.Size(), 7: 7} {
			digest := digestOf(hash)
			signature := must(key.Sign(rand.Reader, digest, &rsa.PSSOptions{Hash: hash, SaltLength: asked}))
			check(rsa.VerifyPSS(&plain.PublicKey, hash, digest, signature, &rsa.PSSOptions{SaltLength: length}))
		}
	}
}

func TestECDSASignaturesVerify(t *testing.T) {
	for _, curve := range []elliptic.Curve{elliptic.P256(), elliptic.P384(), elliptic.P521()} {
		plain := must(ecdsa.GenerateKey(curve, rand.Reader))
		key := inVault(t, plain)
		for _, hash := range hashes {
			digest := digestOf(hash)
			for _, opts := range []crypto.SignerOpts{hash, nil} {
				signature := must(key.Sign(rand.Reader, digest, opts))
				if !plain.PublicKey.Equal(key.Public()) || !ecdsa.VerifyASN1(&plain.PublicKey, digest, signature) {
					t.Error(curve.Params().Name, hash)
				}
			}
			wantBytes(t, must(key.Sign(nil, digest, hash)), must(key.Sign(nil, digest, hash)))
		}
	}
}

func TestEd25519SignaturesAreThoseOfTheStandardLibrary(t *testing.T) {
	plain := plainEd25519()
	key := inVault(t, plain)
	wantBytes(t, key.Public().(ed25519.PublicKey), plain.Public().(ed25519.PublicKey))
	for _, text := range [][]byte{nil, message, random(100_000)} {
		wantBytes(t, must(key.Sign(nil, text, crypto.Hash(0))), ed25519.Sign(plain, text))
	}
}

func TestOAEPOpensWhatTheStandardLibraryEncrypted(t *testing.T) {
	plain := plainRSA()
	key := decrypterOf(t, plain)
	for _, hash := range hashes {
		for _, text := range [][]byte{nil, message} {
			ciphertext := must(rsa.EncryptOAEP(hash.New(), rand.Reader, &plain.PublicKey, text, text))
			wantBytes(t, must(key.Decrypt(nil, ciphertext, &rsa.OAEPOptions{Hash: hash, Label: text})), text)
			_, err := key.Decrypt(nil, ciphertext, &rsa.OAEPOptions{Hash: hash, Label: []byte("another")})
			wantError(t, err, rsa.ErrDecryption, "")
		}
	}
}

func TestPKCS1DecryptionNeverReportsBadPadding(t *testing.T) {
	plain := plainRSA()
	key := decrypterOf(t, plain)
	ciphertext := must(rsa.EncryptPKCS1v15(rand.Reader, &plain.PublicKey, message))
	var none *rsa.PKCS1v15DecryptOptions
	for _, opts := range []any{nil, none, &rsa.PKCS1v15DecryptOptions{}, &rsa.PKCS1v15DecryptOptions{SessionKeyLen: len(message)}} {
		wantBytes(t, must(key.Decrypt(rand.Reader, ciphertext, opts)), message)
	}

	damaged := append([]byte{0}, random(plain.Size()-1)...)
	wantBytes(t, must(key.Decrypt(nil, damaged, nil)), must(key.Decrypt(nil, damaged, nil)))
	for _, input := range [][]byte{ciphertext, damaged} {
		got := must(key.Decrypt(rand.Reader, input, &rsa.PKCS1v15DecryptOptions{SessionKeyLen: 48}))
		if len(got) != 48 || string(got[:len(message)]) == string(message) {
			t.Errorf("%q is no random session key", got)
		}
	}
	for _, input := range [][]byte{nil, random(plain.Size() + 1)} {
		wantError(t, errorOf(key.Decrypt(nil, input, nil)), rsa.ErrDecryption, "")
	}
	_, err := key.Decrypt(nil, ciphertext, &rsa.PKCS1v15DecryptOptions{SessionKeyLen: math.MaxInt})
	wantError(t, err, rsa.ErrDecryption, "")
}

func TestBadOptionsGiveErrors(t *testing.T) {
	key, digest := inVault(t, plainRSA()), digestOf(crypto.SHA256)
	for _, each := range []struct {
		opts  crypto.SignerOpts
		words string
	}{
		{nil, "needs options"},
		{(*rsa.PSSOptions)(nil), "needs options"},
		{crypto.MD5, "not MD5"},
		{crypto.MD5SHA1, "not MD5+SHA1"},
		{crypto.Hash(99), "unknown hash"},
		{crypto.SHA512, "does not fit"},
		{&rsa.PSSOptions{}, "unknown hash"},
		{&rsa.PSSOptions{Hash: crypto.SHA256, SaltLength: -2}, "salt"},
		{&rsa.PSSOptions{Hash: crypto.SHA256, SaltLength: 1<<32 + 8}, "salt"},
		{&rsa.PSSOptions{Hash: crypto.SHA256, SaltLength: 999}, "does not fit"},
	} {
		wantError(t, errorOf(key.Sign(rand.Reader, digest, each.opts)), syscall.EINVAL, each.words)
	}
	for _, opts := range []any{"text", crypto.SHA256, (*rsa.OAEPOptions)(nil), &rsa.OAEPOptions{}} {
		wantError(t, errorOf(key.(crypto.Decrypter).Decrypt(nil, digest, opts)), syscall.EINVAL, "")
	}
	wantError(t, errorOf(inVault(t, plainP256()).Sign(nil, digest, nil)), syscall.EINVAL, "hash")
	wantError(t, errorOf(inVault(t, plainEd25519()).Sign(nil, digest, crypto.SHA512)), syscall.EINVAL, "Ed25519ph")
}

func TestAKeyThatDoesNotLoadSaysWhy(t *testing.T) {
	load := func(path string) error { return errorOf(privcall.PrivateKeyFromFile(path, nil)) }
	wantError(t, load(t.TempDir()+"/gone.key"), fs.ErrNotExist, "gone.key")
	wantError(t, load(""), fs.ErrNotExist, "")
	wantError(t, load(*rsaFile+"\x00.other"), syscall.EINVAL, "NUL")
	wantError(t, load(fileOf(t, message)), syscall.EINVAL, "no private key")
	for _, kind := range []string{"ED448", "X25519"} {
		path := fileOf(t, must(exec.Command("openssl", "genpkey", "-algorithm", kind).Output()))
		wantError(t, load(path), syscall.EINVAL, "Go signs only with")
	}
}

func TestAnEncryptedKeyLoadsWithItsPassphrase(t *testing.T) {
	plain := plainP256()
	block := must(x509.EncryptPEMBlock(rand.Reader, "EC PRIVATE KEY", must(x509.MarshalECPrivateKey(plain)), message, x509.PEMCipherAES256))
	path := fileOf(t, pem.EncodeToMemory(block))

	wantError(t, errorOf(privcall.PrivateKeyFromFile(path, nil)), syscall.EKEYREJECTED, "no passphrase")
	wantError(t, errorOf(privcall.PrivateKeyFromFile(path, []byte("other"))), syscall.EKEYREJECTED, "wrong passphrase")
	if !plain.PublicKey.Equal(must(privcall.PrivateKeyFromFile(path, message)).Public()) {
		t.Error("the public key differs")
	}
}
