package checks

import (
	"crypto"
	"encoding/base64"
	"encoding/hex"
	"errors"
	"io/fs"
	"math"
	"os"
	"syscall"
	"testing"
	"time"

	"checks/twin"

	privcall "privcall.invalid/privcall.git/bindings/go"
)

var messages = [][]byte{nil, message, random(15), random(16), random(17), random(privcall.MaxMessageSize)}

func hmacPair(t testing.TB) (*privcall.HMAC, twin.HMAC) {
	key := []byte(hex.EncodeToString(random(24)))
	return must(privcall.HMACFromFile(fileOf(t, key))), key
}

func fernetPair(t testing.TB) (*privcall.Fernet, twin.Fernet) {
	key := random(32)
	return must(privcall.FernetFromFile(fileOf(t, []byte(base64.URLEncoding.EncodeToString(key))))), key
}

func aesPair(t testing.TB, size int) (*privcall.AESGCM, twin.AESGCM) {
	key := random(size)
	return must(privcall.AESGCMFromFile(fileOf(t, []byte(hex.EncodeToString(key))))), key
}

func forgeriesOf(genuine []byte) [][]byte {
	changed := []byte(string(genuine))
	changed[20] ^= 1
	return [][]byte{nil, genuine[:1], genuine[:len(genuine)-4], changed, []byte(string(genuine) + "AAAA")}
}

func TestMACsAreThoseOfTheStandardLibrary(t *testing.T) {
	secret, plain := hmacPair(t)
	for _, hash := range []crypto.Hash{crypto.SHA256, crypto.SHA384, crypto.SHA512} {
		for _, data := range messages {
			mac := must(plain.Sum(hash, data))
			wantBytes(t, must(secret.Sum(hash, data)), mac)
			check(secret.Verify(hash, data, mac))
		}
		for _, forgery := range forgeriesOf(must(plain.Sum(hash, message))) {
			wantError(t, secret.Verify(hash, message, forgery), privcall.ErrInvalidToken, "")
		}
	}
	for _, hash := range []crypto.Hash{0, crypto.MD5, crypto.SHA1, 99} {
		wantError(t, errorOf(secret.Sum(hash, message)), syscall.EINVAL, "HMAC takes SHA-256")
		wantError(t, secret.Verify(hash, message, nil), syscall.EINVAL, "HMAC takes SHA-256")
	}
}

func TestBytesMayBePartOfAStructWithPointers(t *testing.T) {
	row := &struct {
		name *[]byte
		id   [32]byte
	}{name: new([]byte)}
	secret, _ := hmacPair(t)
	fernet, _ := fernetPair(t)
	cipher, _ := aesPair(t, 32)
	copy(row.id[:], must(secret.Sum(crypto.SHA256, row.id[:])))
	wantError(t, secret.Verify(crypto.SHA256, row.id[:], row.id[:]), privcall.ErrInvalidToken, "")
	must(fernet.Encrypt(row.id[:]))
	must(cipher.Open(must(cipher.Seal(row.id[:], row.id[:])), row.id[:]))
}

func TestFernetTokensGoBothWays(t *testing.T) {
	secret, plain := fernetPair(t)
	for _, text := range messages {
		wantBytes(t, must(plain.Decrypt(must(secret.Encrypt(text)), time.Hour)), text)
		wantBytes(t, must(secret.Decrypt(must(plain.Encrypt(text)), time.Hour)), text)
	}
	for _, forgery := range forgeriesOf(must(plain.Encrypt(message))) {
		if _, err := secret.Decrypt(forgery, 0); err != privcall.ErrInvalidToken {
			t.Errorf("%q gave %v", forgery, err)
		}
	}
}

func TestAFernetTokenExpires(t *testing.T) {
	secret, plain := fernetPair(t)
	old, early := plain.EncryptAt(message, time.Now().Add(-time.Hour)), plain.EncryptAt(message, time.Now().Add(time.Hour))
	for _, ttl := range []time.Duration{0, 2 * time.Hour, math.MaxInt64} {
		wantBytes(t, must(secret.Decrypt(old, ttl)), message)
	}
	for _, ttl := range []time.Duration{time.Nanosecond, 59 * time.Minute} {
		wantError(t, errorOf(secret.Decrypt(old, ttl)), privcall.ErrExpiredToken, "expired")
		wantError(t, errorOf(secret.Decrypt(early, ttl)), privcall.ErrInvalidToken, "expired")
	}
	wantError(t, errorOf(secret.Decrypt(old, -time.Second)), syscall.EINVAL, "negative")
}

func TestAESGCMGoesBothWays(t *testing.T) {
	for _, size := range []int{16, 32} {
		secret, plain := aesPair(t, size)
		for _, text := range messages {
			wantBytes(t, must(plain.Open(must(secret.Seal(text, text)), text)), text)
			wantBytes(t, must(secret.Open(must(plain.Seal(text, text)), text)), text)
		}
		sealed := must(secret.Seal(message, nil))
		wantError(t, errorOf(secret.Open(sealed, message)), privcall.ErrInvalidToken, "")
		for _, forgery := range forgeriesOf(sealed) {
			wantError(t, errorOf(secret.Open(forgery, nil)), privcall.ErrInvalidToken, "")
		}
	}
}

func TestAMessageOverTheLimitIsRefused(t *testing.T) {
	huge := make([]byte, privcall.MaxMessageSize+1)
	mac, _ := hmacPair(t)
	fernet, _ := fernetPair(t)
	aes, _ := aesPair(t, 32)
	for _, err := range []error{
		errorOf(mac.Sum(crypto.SHA256, huge)), errorOf(fernet.Encrypt(huge)), errorOf(aes.Seal(huge, nil)), errorOf(aes.Seal(nil, huge)),
	} {
		wantError(t, err, syscall.E2BIG, "4 MiB")
	}
}

func TestASecretThatDoesNotLoadSaysWhy(t *testing.T) {
	wantError(t, errorOf(privcall.HMACFromFile(t.TempDir()+"/gone.key")), fs.ErrNotExist, "gone.key")
	wantError(t, errorOf(privcall.FernetFromFile(fileOf(t, message))), syscall.EINVAL, "Fernet key")
	wantError(t, errorOf(privcall.AESGCMFromFile(fileOf(t, message))), syscall.EINVAL, "AES key")
	wantError(t, errorOf(privcall.HMACFromEnv("NOT_SET")), fs.ErrNotExist, "NOT_SET")
	wantError(t, errorOf(privcall.HMACFromEnv("")), fs.ErrNotExist, "not set")
	wantError(t, errorOf(privcall.HMACFromEnv("PATH\x00")), syscall.EINVAL, "NUL")
}

func TestAVariableIsGoneOnceItHasLoaded(t *testing.T) {
	t.Setenv("SECRET", "no Fernet key")
	wantError(t, errorOf(privcall.FernetFromEnv("SECRET")), syscall.EINVAL, "Fernet key")

	var loaded [8]*privcall.HMAC
	atOnce(len(loaded), func(i int) {
		var err error
		if loaded[i], err = privcall.HMACFromEnv("SECRET"); err != nil && !errors.Is(err, fs.ErrNotExist) {
			t.Error(err)
		}
	})
	var macs []byte
	for _, secret := range loaded {
		if secret != nil {
			macs = append(macs, must(secret.Sum(crypto.SHA256, message))...)
		}
	}
	wantBytes(t, macs, must(twin.HMAC("no Fernet key").Sum(crypto.SHA256, message)))
	if _, isSet := os.LookupEnv("SECRET"); isSet {
		t.Error("the variable is still set")
	}
}
