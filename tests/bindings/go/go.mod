module checks

go 1.19

require privcall.invalid/privcall.git/bindings/go v0.0.0

replace privcall.invalid/privcall.git/bindings/go => ../../../bindings/go
