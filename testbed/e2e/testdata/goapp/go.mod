module goapp

go 1.21
