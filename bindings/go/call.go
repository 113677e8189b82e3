package privcall

// #cgo pkg-config: privcall-keys
// #include <privcall/keys.h>
import "C"

import (
	"fmt"
	"io/fs"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"unsafe"
)

// A goroutine that waits in C takes a thread, and Go ends a program that has 10,000 of those. So
// calls beyond this many wait in Go.
var callsInFlight = make(chan struct{}, 64)

var errClosed = &failure{"the key is closed", fs.ErrClosed}

type failure struct {
	text  string
	cause error
}

func (f *failure) Error() string { return "privcall: " + f.text }
func (f *failure) Unwrap() error { return f.cause }

func badArgument(format string, args ...any) error {
	return &failure{fmt.Sprintf(format, args...), syscall.EINVAL}
}

// call runs a function of the C library, and returns its error.
func call(function func() C.int) error {
	callsInFlight <- struct{}{}
	defer func() { <-callsInFlight }()

	// The error's text belongs to the thread, so no other goroutine may run there until it is read.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()

	if status := function(); status != 0 {
		return &failure{C.GoString(C.privcall_error()), syscall.Errno(-status)}
	}
	return nil
}

// callWithName is call for a function that takes a path or a variable's name.
func callWithName(name string, function func(*C.char) C.int) error {
	if strings.ContainsRune(name, 0) {
		return badArgument("the name has a NUL in it")
	}
	terminated := []byte(name + "\x00")
	return call(func() C.int { return function((*C.char)(unsafe.Pointer(&terminated[0]))) })
}

// A C call must spell out unsafe.Pointer(&notEmpty(b)[0]). Given any other form, cgo checks the
// whole allocation, and panics if the bytes are part of a struct that has pointers.
func notEmpty(bytes []byte) []byte {
	if len(bytes) == 0 {
		return make([]byte, 1)
	}
	return bytes
}

func size(bytes []byte) C.size_t { return C.size_t(len(bytes)) }

// A handle owns an object of the C library, which must not be freed during a call.
type handle struct {
	lock   sync.RWMutex
	object unsafe.Pointer // nil once it is freed
	free   func(unsafe.Pointer)
}

func newHandle(object unsafe.Pointer, free func(unsafe.Pointer)) *handle {
	h := &handle{object: object, free: free}
	runtime.SetFinalizer(h, (*handle).close)
	return h
}

func (h *handle) use(function func(object unsafe.Pointer) C.int) error {
	if h == nil {
		return errClosed
	}
	h.lock.RLock()
	defer h.lock.RUnlock()
	if h.object == nil {
		return errClosed
	}
	return call(func() C.int { return function(h.object) })
}

// output is use for a function that writes at most room bytes.
func (h *handle) output(room int, function func(object, out unsafe.Pointer, outLen *C.size_t) C.int) ([]byte, error) {
	out := make([]byte, room)
	outLen := size(out)
	err := h.use(func(object unsafe.Pointer) C.int { return function(object, unsafe.Pointer(&notEmpty(out)[0]), &outLen) })
	if err != nil {
		return nil, err
	}
	return out[:outLen], nil
}

func (h *handle) close() error {
	if h == nil {
		return nil
	}
	h.lock.Lock()
	defer h.lock.Unlock()
	return call(func() C.int {
		h.free(h.object)
		h.object = nil
		return 0
	})
}
