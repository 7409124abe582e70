int kiln_system_request_tiles(void);
