// Package twin has the example's part of privcall, made with the standard library and no vault. It
// is the control of the memory search, and the tests' reference.
package twin

import (
	"bytes"
	"crypto"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/rand"
	"crypto/tls"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"os"
	"time"
)

type (
	HMAC   []byte
	Fernet []byte
	AESGCM []byte
)

var (
	ErrInvalidToken = errors.New("invalid token")
	LoadX509KeyPair = tls.LoadX509KeyPair

	HMACFromFile, HMACFromEnv     = loaders[HMAC](func(line string) ([]byte, error) { return []byte(line), nil })
	FernetFromFile, FernetFromEnv = loaders[Fernet](base64.URLEncoding.DecodeString)
	AESGCMFromFile, AESGCMFromEnv = loaders[AESGCM](hex.DecodeString)
)

func loaders[T ~[]byte](decode func(string) ([]byte, error)) (fromFile, fromEnv func(string) (T, error)) {
	fromFile = func(path string) (T, error) {
		return must(decode(string(bytes.TrimSpace(must(os.ReadFile(path)))))), nil
	}
	fromEnv = func(name string) (T, error) {
		defer os.Unsetenv(name)
		return decode(os.Getenv(name))
	}
	return fromFile, fromEnv
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func random(size int) []byte {
	result := make([]byte, size)
	must(rand.Read(result))
	return result
}

func (key HMAC) Sum(hash crypto.Hash, data []byte) ([]byte, error) {
	mac := hmac.New(hash.New, key)
	mac.Write(data)
	return mac.Sum(nil), nil
}

func (key Fernet) Encrypt(message []byte) ([]byte, error) {
	return key.EncryptAt(message, time.Now()), nil
}

func (key Fernet) EncryptAt(message []byte, now time.Time) []byte {
	iv, padding := random(16), 16-len(message)%16
	body := append([]byte(string(message)), bytes.Repeat([]byte{byte(padding)}, padding)...)
	cipher.NewCBCEncrypter(must(aes.NewCipher(key[16:])), iv).CryptBlocks(body, body)
	token := binary.BigEndian.AppendUint64([]byte{0x80}, uint64(now.Unix()))
	token = append(append(token, iv...), body...)
	token = append(token, must(HMAC(key[:16]).Sum(crypto.SHA256, token))...)
	return []byte(base64.URLEncoding.EncodeToString(token))
}

func (key Fernet) Decrypt(text []byte, ttl time.Duration) ([]byte, error) {
	token, err := base64.URLEncoding.DecodeString(string(text))
	end := len(token) - 32
	if err != nil || end < 41 || !hmac.Equal(token[end:], must(HMAC(key[:16]).Sum(crypto.SHA256, token[:end]))) ||
		time.Since(time.Unix(int64(binary.BigEndian.Uint64(token[1:])), 0)) > ttl {
		return nil, ErrInvalidToken
	}
	body := token[25:end]
	cipher.NewCBCDecrypter(must(aes.NewCipher(key[16:])), token[9:25]).CryptBlocks(body, body)
	return body[:len(body)-int(body[len(body)-1])], nil
}

func (key AESGCM) Seal(plaintext, additionalData []byte) ([]byte, error) {
	nonce := random(12)
	return must(cipher.NewGCM(must(aes.NewCipher(key)))).Seal(nonce, nonce, plaintext, additionalData), nil
}

func (key AESGCM) Open(sealed, additionalData []byte) ([]byte, error) {
	return must(cipher.NewGCM(must(aes.NewCipher(key)))).Open(nil, sealed[:12], sealed[12:], additionalData)
}
