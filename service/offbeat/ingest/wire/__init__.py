"""The formats that senders push, a module each. Every one turns a request's body into a Batch."""
