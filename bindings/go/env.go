package privcall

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
	err := os.Unsetenv(name)
	wipe(unsafe.Slice(*(**byte)(unsafe.Pointer(&value)), len(value)))
	return err
}

func wipe(secret []byte) {
	for i := range secret {
		secret[i] = 0
	}
}
