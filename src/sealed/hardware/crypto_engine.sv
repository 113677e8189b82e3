// RegVault's crypto engine, as a functional unit of a 64-bit RISC-V core.
//
// It takes an instruction at a clock edge with `start` and `ready`, and raises `done` for one
// cycle: the third after that edge if the cipher must run, and otherwise the first. The other
// outputs are zero outside that cycle. Key writes come the same way, so none overtakes a use.
module crypto_engine #(
    parameter int ENTRIES = 8  // of the look-aside buffer; 0 for none
) (
    input  logic        clock,
    input  logic        reset,        // synchronous; the keys become zero
    input  logic        start,
    output logic        ready,
    input  logic [31:0] instruction,
    input  logic [ 1:0] privilege,    // 0 user, 1 supervisor, 3 machine
    input  logic [63:0] rs1,          // the value, the sealed word, or half a key
    input  logic [63:0] rs2,          // the tweak
    output logic        done,
    output logic [63:0] rd,           // zero after either exception
    output logic        illegal,
    output logic        tampered
);
    logic [2:0] cycle;  // a bit for each, and none when idle
    logic [31:0] held_instruction;
    logic [1:0] held_privilege;
    logic [63:0] operand, tweak;

    assign ready = cycle == '0 || done;
    always_ff @(posedge clock) begin
        if (reset) cycle <= '0;
        else cycle <= ready ? {2'b00, start} : cycle << 1;
        if (ready && start)
            {held_instruction, held_privilege, operand, tweak} <= {instruction, privilege, rs1, rs2};
    end

    logic is_cipher, is_decrypt, is_key_write, is_upper_half, has_immediate;
    logic [63:0] range_mask;
    logic [4:0] immediate;
    logic [2:0] key_index;
    decoder decode (
        .instruction(held_instruction),
        .privilege  (held_privilege),
        .*
    );

    // The keys lead to the cipher and nowhere else.
    logic [16*64-1:0] key_halves;
    logic [127:0] key;
    logic writes_key;
    assign writes_key = cycle[0] && is_key_write;
    assign key = key_halves[{key_index, 7'd0}+:128];
    for (genvar i = 0; i < 16; i++) begin : key_half
        always_ff @(posedge clock) begin
            if (reset) key_halves[64*i+:64] <= '0;
            else if (writes_key && {key_index, is_upper_half} == 4'(i))
                key_halves[64*i+:64] <= has_immediate ? 64'(immediate) : operand;
        end
    end

    logic [63:0] block, result, found, answer;
    logic hit, has_answer;
    assign block = is_decrypt ? operand : operand & range_mask;
    qarma64 cipher (.*);

    if (ENTRIES > 0) begin : buffered
        lookaside_buffer #(.ENTRIES(ENTRIES)) buffer (
            .remember  (has_answer),
            .forget_key(writes_key),
            .*
        );
    end else begin : unbuffered
        assign {hit, found} = '0;
    end

    // The range is checked after the buffer, since one entry serves every range.
    assign answer = hit ? found : result;
    assign done = cycle[2] || (cycle[0] && (hit || !is_cipher));
    assign has_answer = done && is_cipher;
    assign illegal = done && !is_cipher && !is_key_write;
    assign tampered = has_answer && is_decrypt && (answer & ~range_mask) != '0;
    assign rd = has_answer && !tampered ? answer : '0;
endmodule
