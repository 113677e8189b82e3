// Package checks uses the Go module as a program would. test_go.py builds and runs it.
package checks

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	privcall "privcall.invalid/privcall.git/bindings/go"
)

var (
	registry = flag.String("registry", "", "the registry of a key service that is running")
	service  = flag.Int("service", 0, "that service's process")
	rsaFile  = flag.String("rsa", "", "a key of 2048 bits in PKCS #8, since Go is slow to make one")

	message = []byte("a message")
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func errorOf[T any](_ T, err error) error { return err }

func wantError(t *testing.T, err, kind error, words string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), words) {
		t.Errorf("got the error %q, and want %q with %q", err, kind, words)
	}
}

func wantBytes(t *testing.T, got, want []byte) {
	t.Helper()
	if !bytes.Equal(got, want) {
		t.Errorf("got %.80x, and want %.80x", got, want)
	}
}

func random(size int) []byte {
	result := make([]byte, size)
	must(rand.Read(result))
	return result
}

func digestOf(hash crypto.Hash) []byte { return random(hash.Size()) }

func fileOf(t testing.TB, parts ...[]byte) string {
	path := filepath.Join(t.TempDir(), "file")
	check(os.WriteFile(path, bytes.Join(parts, nil), 0o600))
	return path
}

func serviceLinkTo(path string) string {
	link := path + ".link"
	command := exec.Command("privcall", "key", "link", path, "-o", link, "--service", "--registry", *registry)
	command.Stderr = os.Stderr
	check(command.Run())
	return link
}

func pemOf(key any) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})
}

func inVault(t testing.TB, plain crypto.Signer) privcall.PrivateKey {
	return must(privcall.PrivateKeyFromFile(fileOf(t, pemOf(plain)), nil))
}

func decrypterOf(t *testing.T, plain *rsa.PrivateKey) crypto.Decrypter {
	return inVault(t, plain).(crypto.Decrypter)
}

func plainRSA() *rsa.PrivateKey {
	block, _ := pem.Decode(must(os.ReadFile(*rsaFile)))
	return must(x509.ParsePKCS8PrivateKey(block.Bytes)).(*rsa.PrivateKey)
}

func plainP256() *ecdsa.PrivateKey { return must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)) }

func plainEd25519() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(random(ed25519.SeedSize)) }

// atOnce lets none of its goroutines begin until all exist.
func atOnce(count int, work func(index int)) {
	var group sync.WaitGroup
	begin := make(chan struct{})
	group.Add(count)
	for i := 0; i < count; i++ {
		go func(index int) {
			defer group.Done()
			<-begin
			work(index)
		}(i)
	}
	close(begin)
	group.Wait()
}
