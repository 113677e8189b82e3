package checks

import (
	"crypto"
	"flag"
	"fmt"
	"io"
	"os"
	"testing"

	privcall "privcall.invalid/privcall.git/bindings/go"
)

var hold = flag.Bool("hold", false, "run no test, but load four variables and wait for the end of the input")

func TestMain(m *testing.M) {
	if flag.Parse(); !*hold {
		os.Exit(m.Run())
	}
	defer must(privcall.PrivateKeyFromEnv("KEY", nil)).Close()
	defer must(privcall.FernetFromEnv("FERNET")).Close()
	defer must(privcall.AESGCMFromEnv("AES")).Close()
	secret := must(privcall.HMACFromEnv("HMAC"))
	defer secret.Close()
	fmt.Printf("%x\n", must(secret.Sum(crypto.SHA256, message)))
	must(io.ReadAll(os.Stdin))
}
