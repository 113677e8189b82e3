package checks

import (
	"crypto"
	"crypto/ed25519"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"checks/twin"

	privcall "privcall.invalid/privcall.git/bindings/go"
)

// inBothVaults runs a test with a secret in the program's own vault, and then in the key service's.
// Its use function makes one call, and checks the result.
func inBothVaults(t *testing.T, test func(t *testing.T, use func(number int))) {
	plain := twin.HMAC("a-secret-for-one-test")
	file := fileOf(t, plain)
	for _, source := range [][2]string{{"file", file}, {"service", serviceLinkTo(file)}} {
		t.Run(source[0], func(t *testing.T) {
			secret := must(privcall.HMACFromFile(source[1]))
			defer secret.Close()
			test(t, func(number int) {
				data := []byte(strconv.Itoa(number))
				wantBytes(t, must(secret.Sum(crypto.SHA256, data)), must(plain.Sum(crypto.SHA256, data)))
			})
		})
	}
}

func TestEachErrorBelongsToItsCall(t *testing.T) {
	secret, _ := hmacPair(t) // It keeps the vault open.
	defer secret.Close()
	folder := t.TempDir()
	var wrong atomic.Int32
	atOnce(32, func(goroutine int) {
		for i := 0; i < 1000; i++ {
			path := fmt.Sprintf("%s/%d-%d.key", folder, goroutine, i)
			if _, err := privcall.HMACFromFile(path); !strings.HasSuffix(err.Error(), path) {
				wrong.Add(1)
			}
		}
	})
	if wrong.Load() != 0 {
		t.Errorf("%d of 32000 calls got another call's error", wrong.Load())
	}
}

func TestThousandsOfGoroutinesCallAtOnce(t *testing.T) {
	inBothVaults(t, func(t *testing.T, use func(int)) { atOnce(2000, use) })

	key, digest := inVault(t, plainRSA()), digestOf(crypto.SHA256)
	signature := must(key.Sign(nil, digest, crypto.SHA256))
	atOnce(500, func(int) { wantBytes(t, must(key.Sign(nil, digest, crypto.SHA256)), signature) })
}

func interruptEachThread() {
	for _, task := range must(os.ReadDir("/proc/self/task")) {
		syscall.Tgkill(os.Getpid(), must(strconv.Atoi(task.Name())), syscall.SIGURG)
	}
}

func TestCallsWaitForAStalledServiceOnFewThreads(t *testing.T) {
	if *service <= 0 {
		t.Fatal("this needs -service")
	}
	secret := must(privcall.HMACFromFile(serviceLinkTo(fileOf(t, []byte("a-secret-for-one-test")))))
	defer secret.Close()
	mac := must(secret.Sum(crypto.SHA256, message))

	check(syscall.Kill(*service, syscall.SIGSTOP))
	go func() {
		for i := 0; i < 10; i++ {
			time.Sleep(100 * time.Millisecond)
			interruptEachThread()
		}
		check(syscall.Kill(*service, syscall.SIGCONT))
	}()
	atOnce(2000, func(int) {
		if err := secret.Verify(crypto.SHA256, message, mac); err != nil {
			t.Error(err)
		}
	})
	if threads := pprof.Lookup("threadcreate").Count(); threads > 128+2*runtime.GOMAXPROCS(0) {
		t.Errorf("the runtime made %d threads", threads)
	}
}

func TestSignalsAndPreemptionDisturbNoCall(t *testing.T) {
	received := make(chan os.Signal, 1)
	signal.Notify(received, syscall.SIGUSR1)
	check(pprof.StartCPUProfile(io.Discard))
	defer pprof.StopCPUProfile()

	inBothVaults(t, func(t *testing.T, use func(int)) {
		var isOver atomic.Bool
		atOnce(5, func(goroutine int) {
			for i := 0; goroutine != 0 && !isOver.Load(); i++ {
				use(i)
			}
			for round := 0; goroutine == 0 && round < 20; round++ {
				interruptEachThread()
				check(syscall.Kill(os.Getpid(), syscall.SIGUSR1))
				<-received
				runtime.GC()
			}
			isOver.Store(true)
		})
	})

	// The runtime must still have its own handler for faults.
	defer func() {
		if _, isFault := recover().(runtime.Error); !isFault {
			t.Error("a nil pointer gave no panic")
		}
	}()
	var nowhere *int
	*nowhere = 1
}

func TestAChildInheritsNoDescriptorAndDisturbsNoCall(t *testing.T) {
	descriptors := func() []byte { return must(exec.Command("ls", "/proc/self/fd").Output()) }
	before := descriptors()
	inBothVaults(t, func(t *testing.T, use func(int)) {
		atOnce(8, func(goroutine int) {
			for i := 0; i < 200; i++ {
				use(i)
				if i%100 == goroutine {
					wantBytes(t, descriptors(), before)
				}
			}
		})
	})
}

func TestAKeyOutlivesTheThreadThatOpenedTheVault(t *testing.T) {
	plain := plainEd25519()
	var key privcall.PrivateKey
	var thread int
	for thread == 0 {
		atOnce(1, func(int) {
			runtime.LockOSThread() // So the thread ends with this goroutine, unless it is the first.
			if syscall.Gettid() != os.Getpid() {
				key, thread = inVault(t, plain), syscall.Gettid()
			}
		})
	}
	for syscall.Tgkill(os.Getpid(), thread, 0) == nil {
		time.Sleep(time.Millisecond)
	}
	wantBytes(t, must(key.Sign(nil, message, nil)), ed25519.Sign(plain, message))
}

func TestCloseIsSafeTwiceAndBesideCalls(t *testing.T) {
	for round := 0; round < 5; round++ {
		key := inVault(t, plainEd25519())
		mac, _ := hmacPair(t)
		fernet, _ := fernetPair(t)
		aes, _ := aesPair(t, 16)
		for closer, use := range map[io.Closer]func() error{
			key:    func() error { return errorOf(key.Sign(nil, message, nil)) },
			mac:    func() error { return errorOf(mac.Sum(crypto.SHA256, message)) },
			fernet: func() error { return errorOf(fernet.Encrypt(message)) },
			aes:    func() error { return errorOf(aes.Seal(message, nil)) },
		} {
			atOnce(8, func(goroutine int) {
				for calls := 0; ; calls++ {
					if calls == 10 && goroutine < 2 {
						check(closer.Close())
					}
					if err := use(); err != nil {
						wantError(t, err, fs.ErrClosed, "closed")
						break
					}
				}
				check(closer.Close())
			})
		}
	}
}

func TestAZeroValueIsClosed(t *testing.T) {
	var fernet privcall.Fernet
	wantError(t, errorOf(fernet.Encrypt(message)), fs.ErrClosed, "")
	check(fernet.Close())
}

func TestTheCollectorClosesAForgottenKey(t *testing.T) {
	sharedPages := func() int { return strings.Count(string(must(os.ReadFile("/proc/self/maps"))), "memfd:privcall") }
	key := inVault(t, plainP256())
	if runtime.GC(); sharedPages() == 0 {
		t.Fatal("the vault is not open")
	}
	runtime.KeepAlive(key)
	for sharedPages() != 0 { // The vault closes with its last key.
		runtime.GC()
		time.Sleep(time.Millisecond)
	}
}
