// The cipher's latest results, fully associative. An entry answers in both directions.
//
// A new entry takes an empty place if there is one, and else the least recently used.
module lookaside_buffer #(
    parameter int ENTRIES = 8  // 1 or more
) (
    input  logic        clock,
    input  logic        reset,
    input  logic        is_decrypt,
    input  logic [ 2:0] key_index,
    input  logic [63:0] tweak,
    input  logic [63:0] block,
    output logic        hit,
    output logic [63:0] found,
    input  logic        remember,    // `block` gave `result`; after a hit, this only marks the use
    input  logic [63:0] result,
    input  logic        forget_key   // never with `remember`
);
    localparam int AGE_BITS = ENTRIES > 1 ? $clog2(ENTRIES) : 1;

    logic [ENTRIES-1:0] valid, matching, oldest, first_empty, used;
    logic [ENTRIES*64-1:0] answers;
    logic [ENTRIES*AGE_BITS-1:0] ages;  // always the numbers below ENTRIES, each once
    logic [AGE_BITS-1:0] used_age;

    assign hit = |matching;
    assign first_empty = ~valid & (valid + 1'b1);
    assign used = hit ? matching : &valid ? oldest : first_empty;

    // The cipher is a permutation, so at most one entry matches.
    always_comb begin
        found = '0;
        for (int i = 0; i < ENTRIES; i++) found |= matching[i] ? answers[64*i+:64] : '0;
    end

    always_comb begin
        used_age = '0;
        for (int i = 0; i < ENTRIES; i++) used_age |= used[i] ? ages[AGE_BITS*i+:AGE_BITS] : '0;
    end

    for (genvar i = 0; i < ENTRIES; i++) begin : entry
        logic is_valid;
        logic [AGE_BITS-1:0] age;
        logic [2:0] own_key;
        logic [63:0] own_tweak, plain, sealed;

        assign valid[i] = is_valid;
        assign ages[AGE_BITS*i+:AGE_BITS] = age;
        assign oldest[i] = age == AGE_BITS'(ENTRIES - 1);
        assign matching[i] = is_valid && own_key == key_index && own_tweak == tweak &&
                             (is_decrypt ? sealed == block : plain == block);
        assign answers[64*i+:64] = is_decrypt ? plain : sealed;

        always_ff @(posedge clock) begin
            if (reset) begin
                is_valid <= 1'b0;
                age <= AGE_BITS'(i);
            end else if (forget_key && own_key == key_index) begin
                is_valid <= 1'b0;
            end else if (remember && used[i]) begin
                is_valid <= 1'b1;
                age <= '0;
            end else if (remember && age < used_age) begin
                age <= age + 1'b1;
            end
        end

        always_ff @(posedge clock) begin
            if (remember && used[i] && !hit) begin
                own_key <= key_index;
                own_tweak <= tweak;
                plain <= is_decrypt ? result : block;
                sealed <= is_decrypt ? block : result;
            end
        end
    end
endmodule
