messages:
  tree:
    payload: &tree { items: *tree }
