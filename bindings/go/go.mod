module privcall.invalid/privcall.git/bindings/go

go 1.19
