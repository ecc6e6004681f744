baton exec --label pay --url http://127.0.0.1:28471/mcp --token-file "$1" -- sh -c 'sleep 4; echo paid'
baton exec --label last -- echo shipped
