//go:build go1.20

package privcall

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rsa"
)

func maskHashOf(opts *rsa.OAEPOptions) crypto.Hash { return opts.MGFHash }

func hasEd25519Context(opts crypto.SignerOpts) bool {
	options, _ := opts.(*ed25519.Options)
	return options != nil && options.Context != ""
}
