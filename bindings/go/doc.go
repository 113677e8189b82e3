// Package privcall keeps private keys and symmetric secrets in a vault: a sandboxed process whose
// memory the program cannot read. The program gets the use of a key, and never its bytes.
//
// A [PrivateKey] is a [crypto.Signer], and [LoadX509KeyPair] gives one to a TLS server or client.
// [HMAC], [Fernet] and [AESGCM] hold symmetric secrets. All are safe for concurrent use. The
// package needs Linux, cgo, and an installed privcall that pkg-config finds.
//
// # Files
//
// Each FromFile function takes the file itself, or a link that "privcall key link" made. A
// symmetric secret's file has one key a line, the newest first. The newest makes MACs and encrypts,
// and all of them verify and decrypt. Each call uses the file as it is then, so to rotate a key,
// replace the file.
//
// # Environment variables
//
// Each FromEnv function moves a variable's value to the vault, unsets the variable, and overwrites
// both the C library's copy and the Go runtime's. A string that [os.Getenv] or [os.Environ] gave
// earlier shares the runtime's copy, so its value turns into zero bytes. No other goroutine may use
// the environment meanwhile, so call these functions at the start of main.
//
// Prefer a file. When the runtime makes its copy, it can leave pieces of the value in registers and
// on stacks, which nothing wipes. docs/go.md says how to avoid that.
//
// # Errors
//
// An error from the vault wraps a [syscall.Errno], so [errors.Is] matches it with
// [io/fs.ErrNotExist] or [io/fs.ErrPermission]. A call after Close gives [io/fs.ErrClosed].
package privcall
