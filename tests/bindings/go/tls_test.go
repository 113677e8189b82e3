package checks

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io/fs"
	"math/big"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	privcall "privcall.invalid/privcall.git/bindings/go"
)

func certificateOf(key crypto.Signer) []byte {
	template := &x509.Certificate{SerialNumber: big.NewInt(1), DNSNames: []string{"localhost"}, NotAfter: time.Now().Add(time.Hour)}
	der := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
}

// shakeHands has both sides prove that they have the key.
func shakeHands(t *testing.T, plain crypto.Signer, version uint16, suites ...uint16) {
	pair := must(privcall.LoadX509KeyPair(fileOf(t, certificateOf(inVault(t, plain))), fileOf(t, pemOf(plain))))
	roots := x509.NewCertPool()
	roots.AddCert(pair.Leaf)
	config := &tls.Config{
		Certificates: []tls.Certificate{pair}, RootCAs: roots, ClientCAs: roots, ServerName: "localhost",
		ClientAuth: tls.RequireAndVerifyClientCert, MinVersion: version, MaxVersion: version,
		CipherSuites: suites, SessionTicketsDisabled: true,
	}
	near, far := net.Pipe()
	sides := []*tls.Conn{tls.Client(near, config), tls.Server(far, config)}
	atOnce(2, func(i int) { check(sides[i].Handshake()) })
}

func TestClientsAndServersShakeHandsWithEachKindOfKey(t *testing.T) {
	for _, plain := range []crypto.Signer{plainRSA(), plainP256(), plainEd25519()} {
		shakeHands(t, plain, tls.VersionTLS12)
		shakeHands(t, plain, tls.VersionTLS13)
	}
	shakeHands(t, plainRSA(), tls.VersionTLS12, tls.TLS_RSA_WITH_AES_128_GCM_SHA256) // It decrypts.
}

func TestAChainMayShareItsFileWithALink(t *testing.T) {
	plain := plainP256()
	link := must(os.ReadFile(serviceLinkTo(fileOf(t, pemOf(plain)))))
	both := fileOf(t, certificateOf(plain), link, certificateOf(plainP256()))

	pair := must(privcall.LoadX509KeyPair(both, both))
	if len(pair.Certificate) != 2 || !plain.PublicKey.Equal(pair.Leaf.PublicKey) {
		t.Error("the chain is wrong")
	}
}

func TestABadKeyPairSaysWhy(t *testing.T) {
	plain := plainP256()
	certificate, key := fileOf(t, certificateOf(plain)), fileOf(t, pemOf(plain))
	load := func(certFile, keyFile string) error { return errorOf(privcall.LoadX509KeyPair(certFile, keyFile)) }

	wantError(t, load(certificate+".gone", key), fs.ErrNotExist, ".gone")
	wantError(t, load(certificate, key+".gone"), fs.ErrNotExist, ".gone")
	wantError(t, load(fileOf(t, message), key), syscall.EINVAL, "no certificate")
	wantError(t, load(fileOf(t, certificateOf(plain), pemOf(plain)), key), syscall.EINVAL, "holds a private key")
	wantError(t, load(certificate, fileOf(t, pemOf(plainP256()))), syscall.EINVAL, "is not the key of")
	wantError(t, load(certificate, fileOf(t, pemOf(plainEd25519()))), syscall.EINVAL, "is not the key of")
}
