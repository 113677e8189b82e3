//go:build cgo

package privcall

import (
	"bytes"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"os"
)

// LoadX509KeyPair is [tls.LoadX509KeyPair] with the key in the vault. The result holds a
// [PrivateKey], and its Leaf is set.
//
// The program itself reads certFile, so that file is refused if it also holds a private key. It may
// hold a link.
func LoadX509KeyPair(certFile, keyFile string) (tls.Certificate, error) {
	chain, err := readChain(certFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	leaf, err := x509.ParseCertificate(chain[0])
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("privcall: %s: %w", certFile, err)
	}
	key, err := PrivateKeyFromFile(keyFile, nil)
	if err != nil {
		return tls.Certificate{}, err
	}
	if !key.Public().(interface{ Equal(crypto.PublicKey) bool }).Equal(leaf.PublicKey) {
		key.Close()
		return tls.Certificate{}, badArgument("%s is not the key of the first certificate in %s", keyFile, certFile)
	}
	return tls.Certificate{Certificate: chain, PrivateKey: key, Leaf: leaf}, nil
}

func readChain(path string) ([][]byte, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("privcall: %w", err)
	}
	defer wipe(text)
	if bytes.Contains(text, []byte("PRIVATE KEY-----")) {
		return nil, badArgument("%s holds a private key; put the certificates in a file of their own", path)
	}
	var chain [][]byte
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		if block.Type == "CERTIFICATE" {
			chain = append(chain, block.Bytes)
		}
	}
	if chain == nil {
		return nil, badArgument("%s holds no certificate in PEM", path)
	}
	return chain, nil
}
