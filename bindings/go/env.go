package privcall

// #cgo amd64 LDFLAGS: -Wl,--wrap=pthread_create
// extern char **environ;
import "C"

import (
	"os"
	"sync"
	"unsafe"
)

var environment sync.Mutex

// takeFromEnv is callWithName for a function that wipes the C library's copy of a variable.
func takeFromEnv(name string, function func(*C.char) C.int) error {
	environment.Lock()
	defer environment.Unlock()
	if err := callWithName(name, function); err != nil {
		return err
	}

	// The runtime copied the environment to the heap when it started, and keeps that copy for good.
	// Getenv returns a part of it.
	value := os.Getenv(name)
	err := unsetInGo(name)
	wipe(unsafe.Slice(*(**byte)(unsafe.Pointer(&value)), len(value)))
	return err
}

// os.Unsetenv also calls C's unsetenv, which leaves the start of each other variable in a register.
// So C is shown an empty environment meanwhile.
func unsetInGo(name string) error {
	kept := C.environ
	C.environ = nil
	defer func() { C.environ = kept }()
	return os.Unsetenv(name)
}

func wipe(secret []byte) {
	for i := range secret {
		secret[i] = 0
	}
}
