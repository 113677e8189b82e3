// An HTTPS server whose private key and secrets never enter its memory. See docs/go.md.
//
// Each path does one operation on the request's body, for any client. A real server would use them
// on its own cookies and database fields.
package main

import (
	"crypto"
	"crypto/tls"
	"errors"
	"flag"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	privcall "privcall.invalid/privcall.git/bindings/go"
)

var (
	address      = flag.String("address", "127.0.0.1:8443", "where to listen")
	certFile     = flag.String("cert", "site.crt", "the certificates' file")
	keyFile      = flag.String("key", "site.key", "the private key's file, or a link")
	hmacSource   = flag.String("hmac", "env:SECRET_KEY", "a file, a link or env:NAME")
	fernetSource = flag.String("fernet", "sessions.key", "a file, a link or env:NAME")
	aesSource    = flag.String("aes", "fields.key", "a file, a link or env:NAME")
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func load[T any](source string, fromFile, fromEnv func(string) (T, error)) T {
	if strings.HasPrefix(source, "env:") {
		return must(fromEnv(strings.TrimPrefix(source, "env:")))
	}
	return must(fromFile(source))
}

func handle(path string, operation func(body []byte) ([]byte, error)) {
	http.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<20))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		answer, err := operation(body)
		switch {
		case errors.Is(err, privcall.ErrInvalidToken):
			http.Error(w, err.Error(), http.StatusForbidden)
		case err != nil:
			log.Print(err)
			http.Error(w, "try again later", http.StatusServiceUnavailable)
		default:
			w.Header().Set("Content-Type", "application/octet-stream")
			w.Write(answer)
		}
	})
}

func main() {
	flag.Parse()
	secret := load(*hmacSource, privcall.HMACFromFile, privcall.HMACFromEnv)
	sessions := load(*fernetSource, privcall.FernetFromFile, privcall.FernetFromEnv)
	fields := load(*aesSource, privcall.AESGCMFromFile, privcall.AESGCMFromEnv)
	certificate := must(privcall.LoadX509KeyPair(*certFile, *keyFile))

	column := []byte("users.phone") // What is sealed for one column opens for no other.
	handle("/mac", func(body []byte) ([]byte, error) { return secret.Sum(crypto.SHA256, body) })
	handle("/encrypt", sessions.Encrypt)
	handle("/decrypt", func(body []byte) ([]byte, error) { return sessions.Decrypt(body, time.Hour) })
	handle("/seal", func(body []byte) ([]byte, error) { return fields.Seal(body, column) })
	handle("/open", func(body []byte) ([]byte, error) { return fields.Open(body, column) })

	listener := must(net.Listen("tcp", *address))
	log.Print("listening at ", listener.Addr())
	server := http.Server{
		TLSConfig:   &tls.Config{Certificates: []tls.Certificate{certificate}},
		ReadTimeout: time.Minute,
	}
	log.Fatal(server.ServeTLS(listener, "", ""))
}
