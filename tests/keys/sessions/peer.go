// usage: peer CERTIFICATE KEY, or peer ADDRESS. Go's own TLS: an HTTPS server, or a client that
// fetches a page twice on each version, and prints whether it resumed.
package main

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	if len(os.Args) == 3 {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(err)
		fmt.Println("listening on", listener.Addr())
		check(http.ServeTLS(listener, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}), os.Args[1], os.Args[2]))
	}
	for _, version := range []uint16{tls.VersionTLS13, tls.VersionTLS12} {
		config := &tls.Config{InsecureSkipVerify: true, MaxVersion: version, ClientSessionCache: tls.NewLRUClientSessionCache(1)}
		for visit := 0; visit < 2; visit++ {
			connection, err := tls.Dial("tcp", os.Args[1], config)
			check(err)
			fmt.Fprint(connection, "GET / HTTP/1.0\r\n\r\n")
			page, err := io.ReadAll(connection)
			check(err)
			state := connection.ConnectionState()
			fmt.Printf("%x %.12s %t\n", state.Version, page, state.DidResume)
		}
	}
}
