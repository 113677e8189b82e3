package privcall_test

import (
	"crypto"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	privcall "privcall.invalid/privcall.git/bindings/go"
)

func ExampleLoadX509KeyPair() {
	certificate, err := privcall.LoadX509KeyPair("site.crt", "site.key")
	if err != nil {
		log.Fatal(err)
	}
	server := http.Server{
		Addr:      "localhost:8443",
		TLSConfig: &tls.Config{Certificates: []tls.Certificate{certificate}},
	}
	log.Fatal(server.ListenAndServeTLS("", ""))
}

func ExamplePrivateKeyFromFile() {
	key, err := privcall.PrivateKeyFromFile("site.key", nil)
	if err != nil {
		log.Fatal(err)
	}
	defer key.Close()

	digest := sha256.Sum256([]byte("a message"))
	signature, err := key.Sign(rand.Reader, digest[:], crypto.SHA256)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%x\n", signature)
}

func ExampleHMACFromEnv() {
	os.Setenv("SECRET_KEY", "an example, and so no secret") // A real one comes from outside.
	secret, err := privcall.HMACFromEnv("SECRET_KEY")
	if err != nil {
		log.Fatal(err)
	}
	defer secret.Close()
	fmt.Printf("%q\n", os.Getenv("SECRET_KEY"))

	mac, err := secret.Sum(crypto.SHA256, []byte("role=guest"))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(secret.Verify(crypto.SHA256, []byte("role=guest"), mac))
	fmt.Println(secret.Verify(crypto.SHA256, []byte("role=admin"), mac))
	// Output:
	// ""
	// <nil>
	// privcall: invalid token
}

func ExampleFernet_Decrypt() {
	fernet, err := privcall.FernetFromFile("sessions.key")
	if err != nil {
		log.Fatal(err)
	}
	http.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		user, err := fernet.Decrypt([]byte(r.FormValue("token")), time.Hour)
		switch {
		case errors.Is(err, privcall.ErrExpiredToken):
			http.Error(w, "log in again", http.StatusUnauthorized)
		case errors.Is(err, privcall.ErrInvalidToken):
			http.Error(w, "bad token", http.StatusUnauthorized)
		case err != nil:
			http.Error(w, "try again later", http.StatusServiceUnavailable)
		default:
			fmt.Fprintf(w, "hello, %s\n", user)
		}
	})
}
