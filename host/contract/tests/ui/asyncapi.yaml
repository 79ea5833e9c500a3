asyncapi: 3.0.0
info: { title: Orders, version: 1.0.0 }
