// Command generate writes the settings reference and the JSON Schema into a folder.
package main

import (
	"log"
	"os"
	"path/filepath"

	"sluice/internal/reference"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: generate FOLDER")
	}
	files, err := reference.Files()
	if err != nil {
		log.Fatal(err)
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(os.Args[1], name), content, 0o644); err != nil {
			log.Fatal(err)
		}
	}
}
