// Checks each line of standard input against a password that this program never holds.
// docs/bindings.md says how to build it.
package main

import (
	"bufio"
	"fmt"
	"os"

	"caller/passwords"
)

// The vault reads the file itself, so this program never has its bytes.
func load(vault *passwords.Vault, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := vault.Load(file); err != nil {
		return err
	}
	return vault.Lock()
}

func answerGuesses(path string) error {
	vault, err := passwords.Open(nil)
	if err != nil {
		return err
	}
	defer vault.Close()
	if err := load(vault, path); err != nil {
		return err
	}
	lines := bufio.NewScanner(os.Stdin)
	for lines.Scan() {
		match, err := vault.Check(lines.Bytes())
		if err != nil {
			return err
		}
		if match == 1 {
			fmt.Println("accepted")
		} else {
			fmt.Println("rejected")
		}
	}
	return lines.Err()
}

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: caller PASSWORD-FILE < GUESSES")
		os.Exit(2)
	}
	if err := answerGuesses(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, "caller:", err)
		os.Exit(1)
	}
}
