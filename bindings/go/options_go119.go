//go:build !go1.20

package privcall

import (
	"crypto"
	"crypto/rsa"
)

// Go 1.19 has neither of these options.

func maskHashOf(*rsa.OAEPOptions) crypto.Hash { return 0 }

func hasEd25519Context(crypto.SignerOpts) bool { return false }
