package config

import (
	"crypto/sha256"
	"strings"
)

func readSchemaRegistry(v value) (r SchemaRegistry) {
	given := v.read(keys{
		"url":           func(v value) { r.URL = convert(v, checkRegistryURLs) },
		"user":          func(v value) { r.User = v.text() },
		"password":      func(v value) { r.Password = v.secret() },
		"password_file": func(v value) { r.Password = convert(v, v.file.readSecret) },
		tlsKey:          func(v value) { r.TLS = readTLS(v, nil) },
	}, "url")
	exclusive(given, "password", "password_file")
	if r.URL != "" {
		checkScheme(given, r.TLS != nil, strings.Split(r.URL, ",")...)
	}
	return r
}

func checkRegistryURLs(text string) (string, error) {
	for one := range strings.SplitSeq(text, ",") {
		if err := checkURL(strings.TrimSpace(one), "http://registry:8081", "user and password"); err != nil {
			return "", err
		}
	}
	return text, nil
}

func readCSV(v value) (c CSV) {
	v.read(keys{
		"header": func(v value) { c.Header = v.oneOf("auto", "present", "absent") },
		"separator": func(v value) {
			switch text, ok := v.verbatim(); {
			case !ok:
			case strings.EqualFold(text, "tab"), text == `\t`:
				c.Separator = '\t'
			case len(text) == 1 && !strings.ContainsAny(text, "\"\\\r\n"):
				c.Separator = text[0]
			default:
				v.fault(`must be one character, such as ";", or tab`)
			}
		},
	})
	return c
}

func readSchema(v value) (s Schema) {
	v.read(keys{
		"file": func(v value) {
			s.File = convert(v, func(name string) (string, error) {
				path, text, err := v.file.readBeside(name)
				s.Digest = sha256.Sum256(text)
				return path, err
			})
		},
		"message": func(v value) { s.Message = v.text() },
	}, "file|message")
	return s
}

// checkFormat finds keys that do not fit the pipeline's format.
func checkFormat(p placed, hasRegistry bool) {
	_, hasCSV := p.given["csv"]
	_, hasSchema := p.given["schema"]
	needsSchema := p.Format == FormatAvro || p.Format == FormatProtobuf
	switch {
	case p.Format == "": // already at fault
	case hasCSV && p.Format != FormatCSV && p.Format != FormatTSV:
		p.at("csv").fault("needs format: csv or tsv")
	case hasSchema && !needsSchema:
		p.at("schema").fault("needs format: avro or protobuf")
	case needsSchema && !hasRegistry && (!hasSchema || p.Schema.File == "" && p.Schema.Message != ""):
		p.at("format").fault("needs schema.file in the pipeline, or schema_registry.url")
	case p.Schema.Message != "" && p.Format != FormatProtobuf:
		p.at("schema").fault("has a message, which only Protobuf needs")
	}
}
