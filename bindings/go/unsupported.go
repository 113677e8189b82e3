//go:build !cgo

package privcall

// The compiler quotes this. Otherwise it would only say that each of our names is undefined.
const _ int = "privcall needs cgo: install a C compiler, and set CGO_ENABLED=1"
