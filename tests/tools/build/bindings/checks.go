// Checks the Go package of sample.c, as its user would.
package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"checks/out/sample"
)

func all(values ...interface{}) []interface{} { return values }

func same(got []interface{}, wanted ...interface{}) {
	if fmt.Sprintln(got...) != fmt.Sprintln(wanted...) {
		panic("got " + fmt.Sprintln(got...) + "wanted " + fmt.Sprintln(wanted...))
	}
}

// failure takes all of a call's results, and requires that the others are empty.
func failure(errno syscall.Errno, results []interface{}) (own *sample.Error) {
	err, _ := results[len(results)-1].(error)
	if !errors.Is(err, errno) || !errors.As(err, &own) {
		panic(fmt.Sprint("got ", err, ", wanted ", errno))
	}
	for _, result := range results[:len(results)-1] {
		same(all(reflect.ValueOf(result).IsZero()), true)
	}
	return own
}

func must[T any](value T, err error) T {
	same(all(err), nil)
	return value
}

func integersKeepTheirWidthAndSign(vault *sample.Vault) {
	same(all(vault.ShowSigned(math.MinInt8, math.MinInt16, math.MinInt32, math.MinInt64, true, 80)),
		0, []byte("-128 -32768 -2147483648 -9223372036854775808 1"), nil)
	same(all(vault.ShowUnsigned(math.MaxUint8, math.MaxUint16, math.MaxUint32, math.MaxUint64, 80)),
		0, []byte("255 65535 4294967295 18446744073709551615"), nil)
	same(all(failure(syscall.EIO, all(vault.Give(-17280))).Result), -17280)
}

func bytesGoInAndOutAndARoutineRunsOnce(vault *sample.Vault) {
	// cgo would refuse an untyped pointer into memory that also holds a Go pointer.
	mixed := &struct {
		other *sample.Vault
		data  [3]byte
	}{vault, [3]byte{1, 0, 2}}
	same(all(vault.Swap(mixed.data[:], 9, []byte{3}, 3)), 1, []byte{3}, []byte{1, 0, 2}, nil)
	same(all(failure(syscall.ENOSPC, all(vault.Swap([]byte("12345"), 9, nil, 4))).Needed), 5)
	failure(syscall.ERANGE, all(vault.Swap(nil, 0, nil, -1)))
	failure(syscall.ERANGE, all(vault.Swap(nil, math.MaxInt, nil, 0)))
	same(all(vault.Swap(nil, 0, nil, 0)), 3, []byte{}, []byte{}, nil)
}

func filesAreFiles(vault *sample.Vault) {
	source, target := must(os.Open("go.mod")), must(os.Create("copy"))
	must(vault.Copy(source, target))
	same(all(must(os.ReadFile("copy"))), must(os.ReadFile("go.mod")))
	target.Close()
	for _, bad := range []syscall.Conn{target, nil, (*os.File)(nil)} {
		failure(syscall.EBADF, all(vault.Copy(source, bad)))
	}
	same(all(vault.Lock()), nil)
	same(all(errors.Is(failure(syscall.EPERM, all(vault.Load(source))), os.ErrPermission)), true)
}

func linesStreamsAndARoutinesOwnErrorText(vault *sample.Vault) {
	lines, writer, _ := os.Pipe()
	source, target := must(os.Open("go.mod")), must(os.Create("copy"))
	go writer.WriteString("title\n\n")
	same(all(vault.Relay(lines, source, target)), 5, nil)
	same(all(string(must(os.ReadFile("copy")))), "title"+string(must(os.ReadFile("go.mod"))))
	same(all(failure(syscall.ENOKEY, all(vault.Relay(lines, source, target)))),
		"sample_relay: the routine failed: the title is 100% empty")
}

func anErrorBelongsToItsCall(vault *sample.Vault) {
	var group sync.WaitGroup
	for errno := syscall.Errno(1); errno <= 32; errno++ {
		group.Add(1)
		go func(errno syscall.Errno) {
			defer group.Done()
			for i := 0; i < 1000; i++ {
				message := failure(errno, all(vault.Give(-int64(errno)))).Message
				same(all(strings.ToLower(message)),
					"sample_give: the routine failed: "+strings.ToLower(errno.Error()))
			}
		}(errno)
	}
	group.Wait()
}

func optionsReachTheLibrary(vault *sample.Vault) {
	same(all(vault.Backend()), "process")
	failure(syscall.EINVAL, all(sample.Open(&sample.Options{Backends: "nonesuch"})))
	failure(syscall.EINVAL, all(sample.Open(&sample.Options{Backends: "process\x00"})))
	failure(syscall.ERANGE, all(sample.Open(&sample.Options{Timeout: -1})))
	failure(syscall.ERANGE, all(sample.Open(&sample.Options{Timeout: 50 * 24 * time.Hour})))
	other := must(sample.Open(&sample.Options{Restart: true, Timeout: 5 * time.Second}))
	defer other.Close()
	same(all(other.Lock(), other.Checkpoint(0)), nil, nil)
	failure(syscall.ETIMEDOUT, all(other.Wait()))
	same(all(must(other.Give(1)), other.Restarts()), 1, 1)
	failure(syscall.ESTALE, all(other.Checkpoint(0)))
}

func closeWaitsForCallsAndRefusesLaterOnes(vault *sample.Vault) {
	waited, refused := make(chan []interface{}), make(chan error)
	go func() { waited <- all(vault.Wait()) }()
	go func() {
		var err error
		for err == nil {
			_, err = vault.Give(1)
		}
		refused <- err
	}()
	for must(vault.Release()) == 0 {
		runtime.Gosched()
	}
	go vault.Close()
	vault.Close()
	same(<-waited, 1, nil)
	failure(syscall.EBADF, all(<-refused))
	failure(syscall.EBADF, all(vault.Lock()))
	failure(syscall.EBADF, all(new(sample.Vault).Give(1)))
}

func namesThatClashStillWork(vault *sample.Vault) {
	same(all(vault.Close_(1, 2, 3, 4, 5, 6)), 21, nil)
	same(all(vault.Lock_(1, 1, 2, 3, 4, 5)), 15, []byte("x"), nil)
	same(all(vault.GetHTTPKey([]byte("ab"), must(os.Open(os.DevNull)), 1, 2, 3)), 8, nil)
	for i, method := range []func() (int64, error){
		vault.Import, vault.Bytes, vault.Int, vault.New, vault.Into, vault.Init, vault.ReadByte_,
		vault.Open, vault.X2fa, vault.Len, vault.Drop, vault.Self,
	} {
		same(all(method()), i+1, nil)
	}
}

func main() {
	// With several threads, a goroutine often goes on in another.
	runtime.GOMAXPROCS(4)
	for _, check := range []func(*sample.Vault){
		integersKeepTheirWidthAndSign, bytesGoInAndOutAndARoutineRunsOnce, filesAreFiles,
		anErrorBelongsToItsCall, optionsReachTheLibrary, closeWaitsForCallsAndRefusesLaterOnes,
		linesStreamsAndARoutinesOwnErrorText, namesThatClashStillWork,
	} {
		vault := must(sample.Open(nil))
		check(vault)
		vault.Close()
	}
	fmt.Println("done")
}
