// The instructions of src/sealed/riscv/isa.h, and who may use them. Any other is illegal.
module decoder (
    input  logic [31:0] instruction,
    input  logic [ 1:0] privilege,
    output logic        is_cipher,
    output logic        is_decrypt,
    output logic [63:0] range_mask,
    output logic        is_key_write,
    output logic        is_upper_half,
    output logic        has_immediate,
    output logic [ 4:0] immediate,
    output logic [ 2:0] key_index
);
    localparam logic [6:0] CUSTOM_0 = 7'h0b, SYSTEM = 7'h73;
    localparam logic [7:0] KEY_REGISTERS = 8'h5f;  // 0x5f0 to 0x5ff
    localparam logic [1:0] SUPERVISOR = 2'd1, MACHINE = 2'd3;
    localparam logic [2:0] MASTER_KEY = 3'd0;

    logic [11:0] csr;
    logic [6:0] opcode;
    logic [4:0] rd;
    logic [2:0] funct3, first_byte, last_byte;
    logic is_privileged, writes_without_reading;

    assign {csr, immediate, funct3, rd, opcode} = instruction;
    assign {last_byte, first_byte, is_decrypt} = instruction[31:25];
    assign key_index = opcode == CUSTOM_0 ? funct3 : csr[3:1];
    assign is_upper_half = csr[0];
    assign has_immediate = funct3[2];

    assign is_privileged = privilege == SUPERVISOR || privilege == MACHINE;
    assign writes_without_reading = funct3[1:0] == 2'b01 && rd == '0;  // csrrw or csrrwi to x0
    assign is_cipher = opcode == CUSTOM_0 && is_privileged && first_byte <= last_byte;
    assign is_key_write = opcode == SYSTEM && csr[11:4] == KEY_REGISTERS && writes_without_reading &&
                          (key_index == MASTER_KEY ? privilege == MACHINE : is_privileged);

    logic [7:0] bytes_in_range;
    assign bytes_in_range = (8'hff << first_byte) & (8'hff >> (3'd7 - last_byte));
    for (genvar i = 0; i < 8; i++) begin : mask
        assign range_mask[8*i+:8] = {8{bytes_in_range[i]}};
    end
endmodule
