//go:build go1.24

package checks

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"os/exec"
	"syscall"
	"testing"
)

func TestTheOptionsOfNewerGoAreNotIgnored(t *testing.T) {
	plain, digest := plainP256(), digestOf(crypto.SHA256)
	wantBytes(t, must(inVault(t, plain).Sign(nil, digest, crypto.SHA256)), must(plain.Sign(nil, digest, crypto.SHA256)))

	edwards := inVault(t, plainEd25519())
	must(edwards.Sign(nil, message, &ed25519.Options{}))
	wantError(t, errorOf(edwards.Sign(nil, message, &ed25519.Options{Context: "a"})), syscall.EINVAL, "Ed25519ctx")

	key := inVault(t, plainRSA())
	ciphertext := must(exec.Command("openssl", "pkeyutl", "-encrypt", "-inkey", *rsaFile, "-in", fileOf(t, message),
		"-pkeyopt", "rsa_padding_mode:oaep", "-pkeyopt", "rsa_oaep_md:sha256", "-pkeyopt", "rsa_mgf1_md:sha1").Output())
	wantBytes(t, must(key.(crypto.Decrypter).Decrypt(nil, ciphertext, &rsa.OAEPOptions{Hash: crypto.SHA256, MGFHash: crypto.SHA1})), message)

	for _, hash := range []crypto.Hash{
		crypto.SHA512_224, crypto.SHA512_256, crypto.SHA3_224, crypto.SHA3_256, crypto.SHA3_384, crypto.SHA3_512,
	} {
		digest := digestOf(hash)
		wantBytes(t, must(key.Sign(rand.Reader, digest, hash)), must(plainRSA().Sign(rand.Reader, digest, hash)))
	}
}
